"""The page adds only sensors that listen, never shows a secret, and does no harm with a bad change."""

import os
import re

from tests.aggregator.web.conftest import Served
from tests.support.hub import DOOR, POWER, decision_at
from tests.support.waiting import wait_until

NOT_LISTENING = [
    {"command": ["touch", "ran"]},
    {"file": "gateway.toml"},
    {"python": "mine.py:read"},
    {"serial": "no-such-port"},
    {"mqtt": "a", "command": ["touch", "ran"]},
    {"mqtt": "a", "pattern": "a+"},
    {"mqtt": "a", "match": {"command": "touch"}},
    {"mqtt": 'a" }\nsensor.x = { command = ["touch", "ran"] }\n#'},
    {"mqtt": "a", "clock": "hour"},
    {},
]


def test_the_page_adds_only_sensors_that_listen(hub):
    hub.create()
    before = hub.texts()
    for sensor in NOT_LISTENING:
        hub.create("other", sensors=[sensor], status=400)
        hub.change("add-sensors", sensors=[DOOR, sensor], status=400)
    hub.create("other", learner="mine:Learner", status=400)
    hub.change("set-asking", budget="5/day", fuser="mine.py:Fuser", status=400)
    assert hub.texts() == before
    assert not (hub.folder / "ran").exists()


def test_a_bad_change_harms_nothing(hub, broker, client, programs):
    hub.create()
    hub.teach(client, [(0, "idle"), (500, "running")])
    programs.gateway(broker)
    programs.wait_until_online()
    (hub.folder / "backups").write_text("a file in the way")
    before = hub.texts()

    for wanted, cause in (
        ({"name": "Washer"}, "already"),
        ({"name": " "}, "give the task a name"),
        ({"name": "../up"}, "cannot be a name"),
        ({"name": "new", "classes": ["a", "A"]}, "twice"),
        ({"name": "new", "classes": ["a"]}, "needs 2"),
        ({"name": "new", "sensors": [{"mqtt": "a/#/b"}]}, "must each fill a level"),
        ({"name": "new", "sensors": [{"entity": "sensor.a"}]}, "Home Assistant's address"),
        ({"name": "new", "sensors": [{"mqtt": f"t/{n}"} for n in range(300)]}, "length <= 64"),
    ):
        assert cause in hub.create(**wanted, status=400)["error"]
    assert "another gateway already runs" in hub.create("office", status=503)["error"]
    assert "not a budget" in hub.change("set-asking", budget="lots", status=400)["error"]
    assert "only sensor" in hub.change("remove-sensor", agent="washer", sensor="washer_plug_power", status=400)["error"]
    assert "the task stays" in hub.change("remove-task", status=503)["error"]
    hub.change("remove-task", "no such task", status=404)
    assert hub.ask("/api/hub/tasks", b"\xff{").status == 400
    assert hub.ask("/api/hub/tasks", b" " * 100_000).status == 413

    assert hub.texts() == before
    assert {path.name for path in (hub.folder / "state").rglob("*.db")} == {"washer.db"}
    assert decision_at(client, 480)["votes"] == {"washer": "running"}
    assert client.trigger("office")["round"]


def test_no_page_shows_a_secret(unstarted, broker, client, home_assistant, programs):
    programs.write("home/web-token", "the-token-of-the-page")
    programs.write("home/gateway.toml", 'web_token_file = "web-token"\n[task.washer]\nclasses = ["a", "b"]')
    by_hand = 'sensor.by_hand = { command = ["echo", "1", "in-a-command"], pattern = "1" }'
    programs.write("home/agent.toml", f'[agent.laundry]\ntask = "washer"\n{by_hand}')
    secrets = {"HB_BROKER_PASSWORD": "the-broker-password", "HB_HOME_ASSISTANT_TOKEN": home_assistant.token}
    home_assistant.set("input_text.gate", "typed-in-hiding", mode="password")
    home_assistant.set("camera.door", "idle", access_token="of-the-camera")
    options = ("--broker", broker.url, "--username", "me", "--home-assistant", home_assistant.url)
    hub = unstarted.start(*options, env=os.environ | secrets)
    login = {"Authorization": "Bearer the-token-of-the-page"}
    settings = {"wifi": {"password": "of-the-wifi"}, "apiKey": "of-the-cloud", "feed": "rtsp://me:in-a-url@cam"}
    client.publish("camera/settings", settings | {"note": "the-broker-password", "error_code": 7}, retain=True)
    client.publish("alarm/pin", "918273", retain=True)
    client.publish("zigbee2mqtt/bridge/info", {"network": "of-zigbee"}, retain=True)
    client.publish("last/one", "1", retain=True)
    wait_until(lambda: hub.sources("last/one", **login)["sources"] and hub.sources("camera.door", **login)["sources"])
    with (hub.folder / "gateway.toml").open("a") as file:
        file.write(f'"{secrets["HB_BROKER_PASSWORD"]}" = 1\n')
    wait_until(lambda: "not in force" in hub.ask("/", **login).text)

    paths = ("/", "/new", "/tasks/washer", "/tasks/washer/settings", "/api/hub/sources")
    shown = [hub.ask(path, **login) for path in paths]
    assert {reply.status for reply in shown} == {200}
    shown.append(hub.ask("/api/hub/tasks/washer", {"change": "remove-task"}, **login))
    everything = "".join(reply.text for reply in shown)
    assert '"error_code"' in everything and "by_hand" in everything
    hidden = "the-broker|the-token|stand-in|in-a-command|typed-in|of-the-|in-a-url|918273|of-zigbee"
    assert not re.findall(hidden, everything)
    assert home_assistant.token not in str(hub.texts()) + hub.process.log
    assert (hub.folder / "home-assistant-token").stat().st_mode & 0o077 == 0
    for path in paths:
        assert (reply := hub.ask(path)).status == 401 and "not in force" not in reply.text
    assert hub.ask("/api/hub/tasks", {"name": "a", "classes": ["a", "b"]}).status == 401


def test_another_site_cannot_make_a_change(hub):
    task = {"name": "washer", "classes": ["a", "b"], "sensors": [POWER]}
    assert hub.ask("/api/hub/tasks", task, Origin="https://elsewhere.example").status == 403
    assert hub.ask("/api/hub/tasks", task, Host="elsewhere.example").status == 400
    assert "frame-ancestors 'none'" in hub.ask("/new", X_Ingress_Path="/x").headers["Content-Security-Policy"]
    assert "task" not in hub.table("gateway.toml")


def test_the_gateways_own_page_edits_nothing(broker, programs):
    served = Served(programs, broker)
    assert "New task" not in served.ask("/").text
    assert {served.ask(path).status for path in ("/new", "/tasks/office/settings", "/api/hub/sources")} == {404}
    assert served.ask("/api/hub/tasks/office", {"change": "remove-task"}).status == 404
