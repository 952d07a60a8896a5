import json
import textwrap
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from aggregator import config as gateway_config
from aggregator import run as gateway_run
from aggregator.config import parse_task
from edge_agent import config as agent_config
from edge_agent import run as agent_run
from hb_lab.history.truth import Truth
from hb_lab.teacher import Asked, Manner, Teacher
from hb_runtime.virtual_time import World
from protocol.public import Answer
from tests.support.histories import (
    DOOR,
    END,
    MINUTE,
    POWER,
    RUNS,
    START,
    TRUTH,
    is_running,
    stamp,
    washer,
    write_history,
    write_spans,
)
from tests.support.streams import read_rows, replay, replay_json
from tests.support.waiting import wait_until

GATEWAY = """
    [task.washer]
    classes = ["idle", "running"]
    every = "1m"
"""
AGENT = """
    [agent.plug]
    task = "washer"
    sensor.watts = { mqtt = "zigbee2mqtt/washer", field = "power", window = "3m" }
"""
CONFIGS = ("--gateway", "gateway.toml", "--agent", "agent.toml")
SPANS = ("--truth", "truth.csv")


def write(name, text):
    Path(name).write_text(textwrap.dedent(text))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_history(Path("history.csv"), washer())
    write_spans(Path("truth.csv"), [(*run, "running") for run in RUNS])
    write("gateway.toml", GATEWAY)
    write("agent.toml", AGENT)


def test_an_entity_is_the_truth_and_the_others_are_sensors():
    result = replay_json("history.csv", "--label", "washing")
    assert sorted(result["entities"].values()) == [DOOR, POWER]
    assert {name: each["rows"] for name, each in result["classes"].items()} == {"off": 201, "on": 120}
    assert result["second_half"]["balanced_error"] < 0.1
    assert 0 < result["labels_used"] == result["questions"] < 40


def test_the_users_configs_give_what_the_same_messages_give_live():
    replay("history.csv", *SPANS, *CONFIGS, "--decisions", "d.csv")
    replayed, power = read_rows(Path("d.csv")), dict(washer()[POWER])
    with closing(World(START)) as world:
        world.start(partial(gateway_run.assemble, gateway_config.load(Path("gateway.toml"))))
        world.start(partial(agent_run.assemble, agent_config.load(Path("agent.toml"))))
        decided, asked = [], []
        world.listen("hb/washer/decision", lambda payload: decided.append(json.loads(payload)))
        world.listen("hb/washer/question", lambda payload: asked.append(json.loads(payload)["round"]))
        for at in range(int(START), int(END) + 1, MINUTE):
            if at in power:
                world.publish("zigbee2mqtt/washer", json.dumps({"power": float(power[at])}).encode())
            world.run(MINUTE)
            if asked:
                answer = {"round": asked.pop(), "class": "running" if is_running(at) else "idle"}
                world.publish("hb/washer/answer", json.dumps(answer).encode())
    assert {each["class"] for each in decided} >= {"idle", "running"}
    assert [float(row["confidence"]) for row in replayed] == pytest.approx(
        [each["confidence"] for each in decided], abs=1e-3
    )


def test_a_false_entry_is_a_change_of_state_far_from_any_true_one():
    write("agent.toml", AGENT + '    rule.on = { when = "watts > 10", then = "running", else = "idle" }')
    write_spans(Path("truth.csv"), [(start + MINUTE, end, "running") for start, end in RUNS[:3]])
    result = replay_json("history.csv", *SPANS, *CONFIGS, "--budget", "none", "--set", "spot_checks=0")
    idle, running = result["classes"]["idle"], result["classes"]["running"]
    assert running["false_entries_a_week"] == pytest.approx(7 * 1440 / 321)  # the fourth run, and not the early minutes
    assert (idle["false_entries_a_week"], running["error"]) == (0, 0)
    assert idle["error"] == pytest.approx(33 / 234)
    assert result["balanced_error"] == pytest.approx(33 / 234 / 2)


def test_the_summary_says_what_was_assumed():
    result = replay("history.csv", *SPANS, *CONFIGS)
    assert 'outside the spans as "idle"' in result.stderr
    assert f"plug.watts reads {POWER}" in result.stderr
    assert "false entries a week" in result.stdout


def test_no_device_broker_or_secret_is_needed():
    top = 'broker = "mqtts://127.0.0.1:1"\nlogin = { username = "u", password_file = "gone" }\n'
    teacher = '    teaching.answers_from = { mqtt = "radar", map = { on = "running", off = "idle" } }'
    write("gateway.toml", top + textwrap.dedent(GATEWAY + teacher))
    write("agent.toml", top + '[agent.plug]\ntask = "washer"\nsensor.power = { command = ["touch", "touched"] }')
    result = replay_json("history.csv", "--label", TRUTH, *CONFIGS)
    assert result["entities"] == {"plug.power": POWER}
    assert result["classes"]["running"]["rows"] == 120
    assert not Path("touched").exists() and not Path("state").exists()


def test_an_entity_sensor_reads_its_own_entity_in_its_own_scale():
    write("token", "not-a-real-token")
    write(
        "agent.toml",
        f"""
        home_assistant = {{ url = "http://127.0.0.1:1", token_file = "token" }}
        [agent.plug]
        task = "washer"
        sensor.kw = {{ entity = "{POWER}", scale = 0.001 }}
        sensor.washer_door = {{ entity = "binary_sensor.another_door" }}
        rule.on = {{ when = "kw > 0.01", then = "running", else = "idle" }}
        """,
    )
    result = replay_json("history.csv", *SPANS, *CONFIGS, "--budget", "none", "--set", "spot_checks=0")
    assert (result["entities"], result["error"]) == ({"plug.kw": POWER}, 0)


def test_a_log_of_messages_is_read_as_the_messages_were():
    rows = [
        f"{at}\tradio\t{json.dumps({'id': id, 'power': float(watts) if id == 7 else 900})}"
        for at, watts in washer()[POWER]
        for id in (7, 8)
    ]
    write("log.tsv", "\n".join(["time\ttopic\tpayload", *rows]))
    write(
        "agent.toml",
        """
        [agent.plug]
        task = "washer"
        sensor.watts = { mqtt = "radio", field = "power", match = { id = 7 } }
        rule.on = { when = "watts > 10", then = "running", else = "idle" }
        """,
    )
    assert replay_json("log.tsv", *SPANS, *CONFIGS, "--budget", "none", "--set", "spot_checks=0")["error"] == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--label", "washng"], 'there is no entity "washng"'),
        (["--label", TRUTH, *CONFIGS], "add --map off=CLASS"),
        ([*SPANS, *CONFIGS, "--entity", "wats=sensor.washer_power"], 'there is no sensor "wats"'),
        (["--label", TRUTH, "--device", "all=washing"], "would see the truth"),
        (["--label", TRUTH, "--set", "preset=appliance"], "takes the classes in order"),
        ([*SPANS, "--broker", "mqtt://127.0.0.1:1"], "is a history"),
        ([*SPANS, "--decisions", "truth.csv"], "would overwrite"),
    ],
)
def test_a_mistake_is_named(flags, words):
    assert words in replay("history.csv", *flags, code=2).stderr


def test_a_door_is_not_taken_for_the_truth():
    write_history(Path("history.csv"), {name: each for name, each in washer().items() if name != TRUTH})
    assert "name the entity that holds the truth" in replay("history.csv", code=2).stderr


@pytest.mark.parametrize(
    ("spans", "words"),
    [
        ([(START, END, "idle"), (*RUNS[0], "running")], 'line 3: "running" overlaps "idle" in line 2'),
        ([(END, START, "idle")], "line 2: the span ends before it starts"),
        ([(END + 60, END + 90, "idle"), (END + 90, END + 99, "running")], "check its dates and its zone"),
        ([(END + 60, END + 90, "running")], "check its dates and its zone"),
    ],
)
def test_spans_that_cannot_be_right_are_refused(spans, words):
    write_spans(Path("truth.csv"), spans)
    assert words in replay("history.csv", *SPANS, *CONFIGS, code=2).stderr


def test_live_programs_go_on_from_a_saved_state(programs, broker, client):
    replay("history.csv", *SPANS, *CONFIGS, "--save-state", programs.folder / "state")
    programs.gateway(broker, GATEWAY.replace('"1m"', '"0.2s"'))
    programs.agent(broker, AGENT)
    client.publish("zigbee2mqtt/washer", json.dumps({"power": 1200}), retain=True)
    wait_until(lambda: ("hb/washer/state", b"running") in client.heard, "a taught decision")
    assert programs.status("washer")["labels"] >= 80


def test_a_history_gets_a_report():
    replay("history.csv", *SPANS, *CONFIGS, "--report", "out.html")
    page = Path("out.html").read_text("utf-8")
    assert all(words in page for words in ('"answer">Yes<', "5/day", "False entries"))


def test_a_question_about_a_stretch_gets_the_class_that_held_for_most_of_it():
    truth = Truth([(START, "idle"), (START + 900, "running")], "spans")
    teacher = Teacher(truth, parse_task({"classes": ["idle", "running"]}), Manner())
    for round, (start, end) in enumerate([(0, 1000), (400, 1400)]):
        question = {"round": round, "why": "doubt", "from": stamp(START + start), "to": stamp(START + end)}
        teacher.hear(Asked.read(question, START + 5000), 0)
    assert [*teacher.answers(1, START + 5000)] == [Answer("idle", 0), Answer(round=1, skip=True)]
