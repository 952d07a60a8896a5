"""A loaded config is inert data: it is checked without side effects."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from aggregator import config as gateway
from edge_agent import config as agent
from hb_runtime.errors import BadInput

ROOT = Path(__file__).parents[1]
TOP = """
broker = "mqtts://localhost:1"
login = { username = "me", password_file = "secret.txt" }
"""
GATEWAY = """
web_token_file = "secret.txt"
[task."büro 2.1"]
classes = ["leer", 'say "hi" \\ there']
budget = "3%"
every = "1m30s"
fuser = "mine:Fuser"
max_miss_rate = { LEER = 1e-3 }
teaching = { quiet_hours = "22-7", answers_from = { mqtt = "a/+", map = { "on.off" = "leer" } } }
[task.a]
classes = ["x", "y"]
preset = "paper"
"""
AGENT = r"""
[agent."z.1"]
task = "büro 2.1"
sensor.z = { mqtt = "t", field = "a.b", match = { radio.on = true }, window = "300s", since = "> 10", range = [0, 1.5] }
sensor.c = { command = ["touch", "ran"], pattern = '=(\d+)', max_age = "1m", when_silent = false }
sensor.p = { python = "mine:read" }
sensor.h = { clock = "hour" }
rule.mine = { python = "mine.py:rule" }
rule.high = { when = "z.mean > 1", then = "leer", else = "x" }
[agent.a]
task = "a"
key = "id"
sensor.w = { mqtt = "line", field = "w" }
"""
SECRET = "not-to-be-shown"
BOTH = pytest.mark.parametrize(("program", "text"), [(gateway, GATEWAY), (agent, AGENT)], ids=["gateway", "agent"])


@pytest.fixture
def path(tmp_path):
    (tmp_path / "secret.txt").write_text(SECRET)
    (tmp_path / "mine.py").write_text("raise RuntimeError('it ran')")
    return tmp_path / "config.toml"


@pytest.mark.parametrize(
    ("program", "text"),
    [
        (gateway, TOP + GATEWAY),
        (agent, TOP + AGENT),
        (gateway, (ROOT / "aggregator/example.toml").read_text("utf-8")),
        (agent, (ROOT / "edge_agent/example.toml").read_text("utf-8")),
    ],
    ids=["gateway", "agent", "the gateway's example", "the agent's example"],
)
def test_a_loaded_config_shows_no_secret(path, program, text):
    path.write_text(text, "utf-8")
    assert program.load(path) == program.load(path)
    assert SECRET not in repr(program.load(path))


@BOTH
def test_loading_runs_no_code_and_opens_nothing(path, program, text):
    path.write_text(TOP + text, "utf-8")
    code = f"""
import pathlib, sys, threading, {program.__name__} as config
effects = []
sys.addaudithook(lambda event, _: event.startswith(("socket.", "subprocess.", "sqlite3.")) and effects.append(event))
config.load(pathlib.Path(sys.argv[1]))
print(effects, threading.active_count())
"""
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "[] 1\n"
    assert {each.name for each in path.parent.iterdir()} == {"config.toml", "mine.py", "secret.txt"}


@BOTH
def test_an_edit_is_checked_without_a_file(path, program, text):
    table = tomllib.loads(text)
    assert program.parse(table | {"prefix": "home"}, path).prefix == "home"
    with pytest.raises(BadInput, match=r"config\.toml: prefix"):
        program.parse(table | {"prefix": "#"}, path)


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("module", "text", "key"),
    [
        ("aggregator", GATEWAY, "task.büro 2.1.fuser"),
        ("edge_agent", AGENT, "agent.z.1.sensor.p.python"),
        ("edge_agent", AGENT.replace("sensor.p =", "#"), "agent.z.1.rule.mine"),
    ],
    ids=["fuser", "sensor", "rule"],
)
def test_broken_code_is_refused_with_its_key_before_any_state_is_made(path, command, module, text, key):
    path.write_text(TOP + text, "utf-8")
    result = subprocess.run([sys.executable, "-m", module, command, path], capture_output=True, text=True)
    assert result.returncode == 2
    assert f"{path}: {key}: cannot load" in result.stderr
    assert "it ran" in result.stderr
    assert not (path.parent / "state").exists()
