"""The hub as a program: its options, and changes that take effect while it runs."""

import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.client import Client
from tests.support.hub import DOOR, POWER, decision_at
from tests.support.ports import free_port
from tests.support.waiting import wait_until

EXAMPLES = [(0, "idle"), (500, "running"), (1, "idle"), (450, "running")]


def test_the_other_programs_run_its_files_and_its_state(hub, client, programs):
    hub.create()
    hub.teach(client, EXAMPLES)
    assert hub.process.stop() == 0
    programs.start("hb-aggregator", "run", hub.folder / "gateway.toml")
    programs.start("edge-agent", "run", hub.folder / "agent.toml").wait_for_log("joined the task")
    assert [decision_at(client, power)["votes"]["washer"] for power in (480, 0)] == ["running", "idle"]


def test_a_change_leaves_other_devices_and_home_assistant_undisturbed(hub, broker, client, programs):
    hub.create()
    programs.agent(broker, '[agent.shed]\ntask = "washer"\nsensor.hour = { clock = "hour" }')
    wait_until(lambda: "shed" in hub.status()["agents"])
    client.publish(DOOR["mqtt"], {"contact": True})  # once, and not retained
    hub.wait_for_source("washer door")
    hub.change("add-sensors", sensors=[DOOR])
    hub.change("remove-sensor", agent="washer", sensor="washer_plug_power")
    wait_until(lambda: client.trigger("washer")["votes"].keys() == {"washer", "shed"})
    assert set(client.all("hb/washer/availability")) == {"online"}
    assert "shed" in hub.ask("/tasks/washer/settings").text


def test_a_change_to_one_task_leaves_the_others_running(hub, client):
    client.publish(POWER["mqtt"], {"power": 0}, retain=True)
    hub.create()
    hub.teach(client, EXAMPLES)
    client.publish(POWER["mqtt"], {"power": 480})  # newer than the retained one, which the dryer is about to fetch

    def changes():
        hub.create("dryer")
        hub.change("rename-class", "dryer", old="idle", new="off")
        hub.change("add-sensors", "dryer", sensors=[DOOR, {"mqtt": "zigbee2mqtt/+", "field": "x"}])
        hub.change("remove-task", "dryer")

    with ThreadPoolExecutor() as pool:
        changing = pool.submit(changes)
        while not changing.done():
            assert client.trigger("washer")["votes"] == {"washer": "running"}
        changing.result()
    assert hub.process.log.count("washer: joined the task") == 1


def test_a_hub_that_is_killed_in_a_change_has_all_of_it_or_none(unstarted, broker):
    def killed_before(file):
        prelude = (
            "import os, pathlib; real = pathlib.Path.replace\n"
            f"pathlib.Path.replace = lambda a, b: os._exit(9) if b.name == {file!r} else real(a, b)"
        )
        hub = unstarted.start(prelude=prelude)
        with pytest.raises(OSError):
            hub.create()
        hub.process.wait(60)

    unstarted.start("--broker", broker.url).process.stop()
    killed_before("gateway.toml")
    assert "washer" not in str(unstarted.texts()) and (unstarted.folder / "state/tasks/washer.db").exists()
    killed_before("agent.toml")  # so the name was not blocked
    hub = unstarted.start()
    wait_until(lambda: hub.status()["agents"].get("washer", {}).get("online"))
    assert sorted(path.name for path in hub.folder.glob("*.toml*")) == ["agent.toml", "gateway.toml"]


def test_a_topic_that_the_broker_hangs_up_on_is_refused(unstarted, mosquitto):
    mosquitto.start("allow_anonymous true\nmax_packet_size 2000")
    hub = unstarted.start("--broker", mosquitto.url)
    hub.create()
    for topic, cause in (("a" * 3000, "does not let the hub listen"), ("a/" * 300, "Sensors: ")):
        assert cause in hub.change("add-sensors", sensors=[{"mqtt": topic}], status=400)["error"]
    assert hub.ask("/healthz").status == 200 and "no link" not in hub.process.log


def test_a_class_goes_with_its_labels_and_a_teacher_gives_new_ones(hub, client):
    hub.create(classes=["idle", "spinning", "running"])
    hub.teach(client, [*EXAMPLES, (200, "spinning")])
    assert "1 label" in hub.change("remove-class", name="spinning")["done"]
    assert hub.change("remove-class", name="idle", status=400)["error"].startswith("Classes: ")
    hub.wait_until_learnt()
    assert hub.status()["labels_by_class"] == {"idle": 2, "running": 2}
    assert decision_at(client, 480)["votes"] == {"washer": "running"}

    assert "only copy it" in hub.change("set-teacher", teacher=POWER, status=400)["error"]
    hub.change("set-teacher", teacher={"mqtt": "button", "field": "action"}, says={"running": "single, hold"})
    decision_at(client, 470)
    client.publish("button", {"action": "hold"})
    decision_at(client, 470)  # a teacher's word is for the next round
    wait_until(lambda: hub.status()["labels_by_class"]["running"] > 2)
    hub.change("set-teacher")
    assert "teaching" not in hub.table("gateway.toml")["task"]["washer"]


def test_an_edit_by_hand_is_taken_up_and_a_wrong_one_harms_nothing(hub, client):
    hub.create()
    hub.teach(client, EXAMPLES[:2])
    path = hub.folder / "gateway.toml"
    good = path.read_text()
    for wrong, complaint in ((good + "budgte = 1", "did you mean"), (good.replace('"idle"', '"off"'), "has labels")):
        path.write_text(wrong)
        wait_until(lambda: complaint in hub.ask("/").text)  # noqa: B023
        assert decision_at(client, 0)["votes"] == {"washer": "idle"}
        hub.change("set-asking", budget="3/day", status=400)
        assert path.read_text() == wrong
    path.write_text(good.replace('"running"]', '"running", "spinning"]  # mine'))
    wait_until(lambda: "spinning" in hub.ask("/").text)
    assert decision_at(client, 0)["probabilities"].keys() == {"idle", "running", "spinning"}
    assert "not in force" not in hub.ask("/").text
    hub.change("set-asking", budget="3/day")
    assert "# mine" in path.read_text()


def test_the_budget_and_a_pause_last_over_a_restart(hub, client):
    hub.create()
    client.publish("hb/washer/set", {"budget": "7/day"})
    wait_until(lambda: '"7/day" selected' in hub.ask("/tasks/washer/settings").text)
    hub.change("set-asking", budget="10/day")  # which the file had all along
    hub.change("pause", paused=True)
    hub.process.stop()
    (unfinished := hub.folder / ".learning-cut-short").mkdir()
    assert ">Resume<" in hub.start().ask("/tasks/washer/settings").text
    assert not unfinished.exists()
    assert (hub.status()["budget"], hub.status()["paused"]) == ("10/day", True)


def test_a_removed_task_leaves_only_a_backup_that_restores_it(unstarted, broker, client, programs):
    programs.write("home/gateway.toml", "home_assistant = true")
    hub = unstarted.start("--broker", broker.url)
    hub.create()
    hub.create("dryer")
    hub.teach(client, EXAMPLES)
    hub.change("remove-task")
    assert "washer]" not in str(hub.texts()) and hub.ask("/tasks/washer").status == 404
    assert not [*(hub.folder / "state").rglob("washer.db")]
    with closing(Client(broker)) as newcomer:
        newcomer.trigger("dryer")
        topics = {topic for topic, _ in newcomer.heard}
    assert "homeassistant/sensor/hb_dryer/state/config" in topics
    left = [topic for topic in topics if topic.startswith("hb/washer") or "hb_washer" in topic]
    assert left == ["hb/washer/availability"]  # which the dryer's entities follow until the hub starts again
    assert set(client.all("hb/washer/availability")) == {"online"}
    assert len(set(map(str, client.all("homeassistant/sensor/hb_dryer/state/config")))) == 1

    hub.change("remove-task", "dryer")
    assert "What would you like to know?" in hub.ask("/").text
    [backup] = (hub.folder / "backups").glob("washer-*")
    shutil.copytree(backup / "state", hub.folder / "state", dirs_exist_ok=True)
    for name in ("agent.toml", "gateway.toml"):
        shutil.copy(backup / name, hub.folder)
    wait_until(lambda: hub.ask("/tasks/washer").status == 200 and hub.status()["agents"]["washer"]["online"])
    assert hub.status()["labels"] == 4
    assert decision_at(client, 480)["votes"] == {"washer": "running"}


@pytest.mark.parametrize("name", ["Mosquitto", "amqtt"])
def test_without_a_broker_it_starts_one_on_loopback(unstarted, programs, name):
    port = free_port()
    prelude = f"from hb_runtime.mqtt import broker; broker._PORTS['mqtt'] = {port}"
    if name == "amqtt":
        prelude += "; from hb_runtime.mqtt import local_broker; local_broker.find_mosquitto = lambda: None"
    hub = unstarted.start(prelude=prelude)
    assert f"started a broker ({name}) at mqtt://127.0.0.1:{port}" in hub.process.log
    second = hub.command(["run", "other", "--web", f"127.0.0.1:{free_port()}"], prelude)
    assert "add --broker" in programs.run(*second, code=1).stderr
    with closing(Client(SimpleNamespace(host="127.0.0.1", port=port))) as client:
        hub.create()
        hub.teach(client, EXAMPLES)
        assert decision_at(client, 480)["votes"] == {"washer": "running"}
    assert hub.process.stop() == 0
    socket.create_server(("127.0.0.1", port)).close()  # the broker has ended with it


def test_tasks_can_be_made_while_the_broker_is_down(unstarted, mosquitto):
    hub = unstarted.start("--broker", mosquitto.url, prelude="import hb_hub.hub; hb_hub.hub.TRIAL = 1")
    assert "no link to the broker" in hub.ask("/").text.lower()
    assert mosquitto.url in hub.sources()["problems"][0]
    assert "Nothing runs until" in hub.create()["done"]
    mosquitto.start()
    wait_until(lambda: hub.status()["agents"].get("washer", {}).get("online"))


def test_what_keeps_it_from_starting_is_said_in_one_line(hub, broker, programs):
    def refusal(*options, code=2):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HB_")}
        [line] = programs.run("hb-hub", "run", *options, code=code, input="", env=environment).stderr.splitlines()
        return line

    assert "another hub runs in" in refusal(hub.folder, code=1)
    assert "name another address" in refusal("b", "--broker", broker.url, "--web", f"127.0.0.1:{hub.port}", code=1)
    assert "hunter2" not in refusal("b", "--broker", "mqtt://me:hunter2@127.0.0.1")
    assert "HB_BROKER_PASSWORD is not set" in refusal("b", "--broker", broker.url, "--username", "me")
    assert "not an address" in refusal("b", "--broker", broker.url, "--web", "8080")
    assert not [*(programs.folder / "b").glob("*.toml")]


def test_a_renamed_class_keeps_its_labels_in_an_agent_that_was_away(hub, broker, client, programs):
    hub.create()
    shed = '[agent.shed]\ntask = "washer"\nsensor.power = { mqtt = "zigbee2mqtt/washer plug", field = "power" }'
    agent = programs.agent(broker, shed)
    wait_until(lambda: "shed" in hub.status()["agents"])
    hub.teach(client, EXAMPLES)
    agent.stop()
    hub.change("rename-class", old="running", new="washing")
    assert "twice" in hub.change("rename-class", old="idle", new="Washing", status=400)["error"]
    programs.agent(broker, shed)
    wait_until(lambda: hub.status()["agents"]["shed"]["online"])
    assert hub.status()["labels_by_class"] == {"idle": 2, "washing": 2}
    assert decision_at(client, 480)["votes"] == {"washer": "washing", "shed": "washing"}
    programs.run("hb-aggregator", "check", hub.folder / "gateway.toml")
