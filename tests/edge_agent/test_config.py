import sys

import pytest
from click.testing import CliRunner

from edge_agent.cli import main
from edge_agent.config import load
from hb_runtime.errors import BadInput

AGENT = '[agent.desk]\ntask = "office"\n'
SENSOR = 'sensor.co2 = { mqtt = "desk" }\n'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "agent: there is none; add a table"),
        (AGENT, "agent.desk.sensor: there is none; add one"),
        ("[agent.desk]\n" + SENSOR, 'agent.desk: the key "task" is missing'),
        ('[agent.desk]\ntask = "a+b"\n' + SENSOR, "agent.desk.task: 'a+b' cannot be a name"),
        (AGENT + SENSOR.replace("sensor", "sensors"), 'unknown key "sensors"; did you mean "sensor"?'),
        (AGENT + 'sensor.co2 = { mqtt = "desk", feild = "co2" }', 'agent.desk.sensor.co2: unknown key "feild"'),
        (AGENT + SENSOR + 'rule.high = { when = "lux > 1", then = "a" }', "agent.desk.rule.high"),
        ('broker = "mqtt://me:secret@host"\n' + AGENT + SENSOR, "use [login]"),
        ('broker = "mqtt://127.0.0.1:0"\n' + AGENT + SENSOR, "broker: not an MQTT address"),
        ('state_dir = "~no-such-user/state"\n' + AGENT + SENSOR, "state_dir: is in an unknown home folder"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_way_out(tmp_path, text, words):
    path = tmp_path / "agent.toml"
    path.write_text(text)
    result = CliRunner().invoke(main, ["check", str(path)])
    [line] = result.stderr.splitlines()
    assert result.exit_code == 2
    assert str(path) in line
    assert words in line
    assert "secret" not in line


def test_a_command_sensor_is_refused_on_windows(tmp_path, monkeypatch):
    (path := tmp_path / "agent.toml").write_text('[agent.a]\ntask = "t"\nsensor.x.command = ["hostname"]')
    load(path)
    with (
        monkeypatch.context() as patch,
        pytest.raises(BadInput, match=r"x.command: does not work on Windows; .*python"),
    ):
        patch.setattr(sys, "platform", "win32")
        load(path)
