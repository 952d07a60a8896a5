"""The API, the guards, /metrics and /healthz of a real gateway."""

import socket
import subprocess
import sys
from contextlib import ExitStack

from prometheus_client.parser import text_string_to_metric_families

from tests.support.programs import OFFICE
from tests.support.waiting import wait_until

TASK = "/api/tasks/office"
TOKEN = "correct-horse-battery"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def metrics_of(served):
    families = text_string_to_metric_families(served.ask("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_the_api_and_the_metrics(serve, broker, client, programs):
    served = serve(broker)
    client.publish("room/desk", {"co2": 900}, retain=True)
    programs.agent(broker)
    programs.wait_until_online("desk")
    first, second = (client.trigger(key=key)["round"] for key in ("a", "b"))
    client.publish("hb/office/from/desk", b"\xc1")
    questions = wait_until(lambda: (found := served.ask(f"{TASK}/questions").json["questions"])[1:] and found)
    assert [(each["round"], each["key"]) for each in questions] == [(second, "b"), (first, "a")]

    learnt = served.ask(f"{TASK}/answers", {"key": "a", "class": "Empty", "id": "mine"}).json
    assert learnt == {"ok": True, "status": "learnt", "round": first, "key": "a", "id": "mine"}
    assert served.ask(f"{TASK}/answers", "occupied").json["round"] == second
    assert served.ask(f"{TASK}/answers", {"round": first, "class": "occupied"}).json["status"] == "corrected"

    labels = served.ask(f"{TASK}/labels").json["labels"]
    assert [(each["number"], each["key"], each["class"]) for each in labels] == [
        (2, "b", "occupied"),
        (1, "a", "occupied"),
    ]
    assert served.ask(f"{TASK}/labels?before=2").json["labels"] == labels[1:]
    why = served.ask(f"{TASK}/rounds/{first}").json
    assert (why["key"], why["label"], why["agents"]["desk"]["weight"]) == ("a", "occupied", 1)
    task = served.ask(TASK).json
    assert sum(each["count"] for each in task["confusion"]) == 2
    assert [each["level"] for each in task["advice"] if "No example of `empty`" in each["text"]] == ["hint"]
    assert served.ask("/api/tasks").json["tasks"]["office"].keys() == programs.peek().keys()

    wait_until(lambda: metrics_of(served)["hb_dropped_messages_total", "malformed", "office"] == 1)
    metrics = metrics_of(served)
    counts = ("rounds_total", "labels_total", "agents_online", "open_questions", "round_latency_seconds_count")
    assert [metrics[f"hb_{name}", "office"] for name in counts] == [2, 3, 1, 0, 2]

    for path, body, status, complaint in (
        (f"{TASK}/answers", {"class": "full"}, 400, "choose from empty, occupied"),
        (f"{TASK}/answers", "{", 400, "JSON"),
        (f"{TASK}/answers", "x" * 20_000, 413, "bytes"),
        (f"{TASK}/answers", {"round": 999_999, "class": "empty"}, 404, "unknown round"),
        (f"{TASK}/rounds/999999", None, 404, "not stored"),
        (f"{TASK}/rounds/{'9' * 30}", None, 400, "whole number"),
        (f"{TASK}/labels?before=soon", None, 400, "before"),
        ("/api/tasks/attic", None, 404, 'no task "attic"'),
    ):
        reply = served.ask(path, body)
        assert (reply.status, reply.json["ok"]) == (status, False)
        assert complaint in reply.json["error"]
    assert [served.ask(path).status for path in ("/tasks/attic", "/tasks/office?span=x&teach=y")] == [404, 200]

    def unchanged():
        return served.ask("/", If_None_Match=(tag := served.ask("/").headers["ETag"])).status == 304 and tag

    tag = wait_until(unchanged)
    client.trigger()
    wait_until(lambda: served.ask("/", If_None_Match=tag).status == 200)


def test_on_loopback_other_sites_are_refused(serve, broker):
    served = serve(broker)
    for host, status in (("localhost:9", 200), ("[::1]", 200), ("shop.example", 400), ("pi.local", 400), ("[", 400)):
        assert served.ask("/", Host=host).status == status
    for origin in ("http://shop.example", "null", "http://127.0.0.1:1"):
        assert served.ask(f"{TASK}/answers", "empty", Origin=origin).status == 403
    assert served.ask(TASK, Origin=served.url).json["labels"] == 0
    policy = served.ask("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_a_token_guards_all_but_the_health_check(serve, broker, programs):
    programs.write("token", TOKEN)
    served = serve(broker, top='web_token_file = "token"\nweb_hosts = ["hb.example.org"]')
    for path in ("/", "/tasks/office", "/api/tasks", "/metrics"):
        refused = served.ask(path, Authorization="Bearer caf\xe9")
        assert (refused.status, "occupied" in refused.text) == (401, False)
        assert served.ask(path, **BEARER).status == 200
    assert served.ask(f"{TASK}/answers", "empty").status == 401
    wait_until(lambda: served.ask("/healthz").status == 200)
    for host, status in (("pi.local", 200), ("192.0.2.7:80", 200), ("hb.example.org", 200), ("shop.example", 400)):
        assert served.ask("/", Host=host, **BEARER).status == status

    login = served.ask("/login", f"token={TOKEN}&onward=//shop.example/")
    cookie = login.headers["Set-Cookie"]
    assert login.headers["Location"] == "./shop.example/"
    assert "HttpOnly" in cookie and "SameSite" in cookie and TOKEN not in cookie
    cookie = cookie.partition(";")[0]
    assert served.ask("/", Cookie=cookie).status == 200
    assert served.ask("/", Cookie=cookie.replace("=", "=9")).status == 401
    assert served.ask(f"{TASK}/answers", "empty", Cookie=cookie, Origin="https://shop.example").status == 403


def test_a_logout_ends_that_login_for_good_and_no_other(serve, broker, programs):
    programs.write("token", TOKEN)
    served = serve(broker, top='web_token_file = "token"')
    logins = [served.ask("/login", f"token={TOKEN}").headers["Set-Cookie"].split(";")[0].split("=")[1] for _ in "ab"]

    def statuses():
        return [served.ask("/api/tasks", Cookie=f"hb_login_{served.port}={login}").status for login in logins]

    assert served.ask("/logout", "", Cookie=f"hb_login_{served.port}={logins[0]}").status == 303
    assert statuses() == [401, 200]
    served.process.stop()
    served = serve(broker, top='web_token_file = "token"')
    assert statuses() == [401, 200]


def test_health_follows_the_broker(serve, mosquitto):
    served = serve(mosquitto.start(), OFFICE + 'every = "1s"')
    wait_until(lambda: served.ask("/healthz").json == {"ok": True})
    mosquitto.close()
    wait_until(lambda: served.ask("/healthz").status == 503)
    assert "no link to the broker" in served.ask("/").text
    assert served.ask(f"{TASK}/answers", "empty").status == 503
    assert metrics_of(served)["hb_broker_connected",] == 0
    mosquitto.start()
    wait_until(lambda: served.ask("/healthz").status == 200)


def test_stuck_browsers_hold_up_neither_rounds_nor_a_stop(serve, broker, client, programs):
    served = serve(broker)
    programs.wait_until_online()
    unread = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000
    unfinished = b"POST /api/tasks/office/answers HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nemp"
    with ExitStack() as stack:
        for request in (unread, *[unfinished] * 5, b"GET / HT", b""):
            stack.enter_context(socket.create_connection(("127.0.0.1", served.port))).sendall(request)
        assert served.ask("/").status == 200
        assert client.trigger()["round"] < client.trigger()["round"]
        assert served.process.stop() == 0


def test_a_busy_port_costs_only_the_page(broker, client, programs):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        gateway = programs.gateway(broker, top=f'web = "127.0.0.1:{port}"')
        programs.wait_until_online()
        assert client.trigger()["reason"] == "no agent is online"
    assert f'listens on 127.0.0.1:{port}; set web = "127.0.0.1:{port + 1}"' in gateway.log


def test_without_the_extra_the_gateway_runs_and_says_how_to_get_the_page(broker, client, programs):
    programs.write("gateway.toml", f'broker = "{broker.url}"', OFFICE)
    hidden = "import sys; sys.modules.update(starlette=None, jinja2=None, uvicorn=None, anyio=None)"
    command = [sys.executable, "-c", f"{hidden}; from aggregator.cli import main; main()", "run"]
    with subprocess.Popen(command, cwd=programs.folder, stderr=subprocess.PIPE, text=True) as gateway:
        try:
            programs.wait_until_online()
            assert client.trigger()["reason"] == "no agent is online"
        finally:
            gateway.terminate()
        assert gateway.stderr.read().count("pip install '.[web]'") == 1
