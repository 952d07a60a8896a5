import pytest
from click.testing import CliRunner

from aggregator.cli import main
from aggregator.config import load

TASK = '[task.office]\nclasses = ["empty", "occupied"]\n'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TASK + 'budgte = "2%"', 'task.office: unknown key "budgte"; did you mean "budget"?'),
        (TASK + 'budget = "20/month"', "task.office.budget: '20/month' is not a budget; write"),
        (TASK + "every = 10", "task.office.every: 10 is not a length of time; write it with a unit"),
        (TASK + 'every = "1ms"', "task.office.every: is too short"),
        (TASK + 'hold = "1m"', "write output.hold"),
        (TASK + "home_assistant = true", "move it to the top"),
        (TASK + 'learner = "unifrom"', 'task.office.learner: unknown choice "unifrom"; did you mean "uniform"?'),
        (TASK + 'fuser = "hegde"', 'task.office.fuser: unknown choice "hegde"; did you mean "hedge"?'),
        (TASK + 'fuser = "nowhere:Mine"', 'task.office.fuser: cannot load "nowhere:Mine"'),
        (TASK + "spot_checks = nan", "task.office.spot_checks: expected a number"),
        (TASK + "max_miss_rate = { full = 0.1 }", 'task.office.max_miss_rate: "full" is not a class; choose from'),
        (TASK + 'agents = ["a/b"]', "task.office.agents: 'a/b' cannot be a name"),
        (TASK + 'trigger_from = { mqtt = "a/#/b" }', "task.office.trigger_from.mqtt: in"),
        (TASK + 'teaching.quiet_hours = "night"', "task.office.teaching.quiet_hours: 'night' is not a stretch"),
        (TASK + 'teaching.answers_from = { mqtt = "a", map = { on = "in" } }', 'answers_from.map: "in" is not a class'),
        ('[task.office]\nclasses = ["only"]', "task.office.classes: needs 2 to"),
        ('[task.office]\nclasses = ["On", "on"]', 'task.office.classes: has "on" twice'),
        ("[task.office]", 'task.office: the key "classes" is missing'),
        ('[task."../up"]\nclasses = ["a", "b"]', "cannot be a name"),
        ("", "task: there is none; add a table"),
        ("[task.office", "not valid TOML"),
        ('broker = "localhost"\n' + TASK, "broker: not an MQTT address"),
        ('prefix = "a/#"\n' + TASK, "prefix: '#' cannot be a name"),
        ('web = "8080"\n' + TASK, "web: not an address"),
        ('web = "0.0.0.0:8080"\n' + TASK, "web: other machines could reach this address, so it needs a token"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_way_out(tmp_path, text, words):
    path = tmp_path / "gateway.toml"
    path.write_text(text)
    result = CliRunner().invoke(main, ["status", str(path)])
    [line] = result.stderr.splitlines()
    assert result.exit_code == 2
    assert str(path) in line
    assert words in line


def test_the_preset_yields_to_what_is_written_beside_it(tmp_path):
    path = tmp_path / "gateway.toml"
    path.write_text(TASK + 'preset = "paper"\nfuser = "halving"\nuniform.horizon = 50')
    task = load(path).tasks["office"]
    assert (task.learner, task.budget, task.spot_checks, task.clusters) == ("uniform", "exploring", 0, "off")
    assert (task.fuser, task.uniform.horizon, task.uniform.update) == ("halving", 50, "chosen")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows_loads(tmp_path, encoding):
    path = tmp_path / "gateway.toml"
    path.write_text('state_dir = "alt"\n[task."büro"]\nclasses = ["leer", "geöffnet"]\n', encoding, newline="\r\n")
    config = load(path)
    assert config.tasks["büro"].classes == ("leer", "geöffnet")
    assert config.state_dir == tmp_path / "alt"


def test_a_preset_gives_roles_by_position_and_keeps_its_keys_beside_those_of_a_sub_table(tmp_path):
    path = tmp_path / "gateway.toml"
    path.write_text(
        '[task.pumpe]\nclasses = ["gut", "defekt"]\npreset = "machine"\n'
        '[task.flur]\nclasses = ["leer", "belegt"]\npreset = "room"\nevery = "2m"\nteaching.expire = "1d"\n'
    )
    pump, hall = load(path).tasks.values()
    assert pump.normal == "gut"
    assert (hall.every, hall.teaching.expire) == (120, 86_400)
    assert hall.teaching.quiet_hours is not None
