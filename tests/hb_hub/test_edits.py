import tomllib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hb_hub import edits
from hb_hub.config_files import Draft
from hb_hub.sensors import Listener
from hb_hub.starting_points import STARTING_POINTS
from hb_runtime.errors import BadInput, Failure

GATEWAY = """\
# My house
prefix = "hb"  # as ever

[task.washer]
classes = ["idle", "running"]  # no dryer yet
budget = "5/day"  # enough

[task.washer.teaching]
answers = "now"

# The room upstairs
[task.office]
classes = ["empty", "occupied"]
"""
AGENTS = """\
[agent.laundry]
task = "washer"
# the new plug
sensor.power = { mqtt = "plug", field = "power" }  # watts

# Under the desk
[agent.desk]
task = "office"
sensor.hour = { clock = "hour" }
"""
DOOR = Listener("zigbee2mqtt/washer door", field="contact")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "gateway.toml").write_text(GATEWAY)
    (tmp_path / "agent.toml").write_text(AGENTS)
    return tmp_path


def edited(folder, edit, *arguments):
    draft = Draft(folder)
    edit(draft, *arguments)
    return draft.check()


def test_an_edit_changes_only_its_own_line(folder):
    line = 'sensor.washer_door_contact = { mqtt = "zigbee2mqtt/washer door", field = "contact" }\n'
    added = edited(folder, edits.add_sensors, "washer", [DOOR, DOOR, Listener("plug", field="power")])
    assert added.texts == {"gateway.toml": GATEWAY, "agent.toml": AGENTS.replace("# watts\n", f"# watts\n{line}")}
    added.write(folder)
    assert edited(folder, edits.remove_sensor, "washer", "laundry", "washer_door_contact").texts["agent.toml"] == AGENTS
    assert edited(folder, edits.set_asking, "washer", "9/day", "").texts["gateway.toml"] == GATEWAY.replace("5/", "9/")


def test_removing_a_task_keeps_the_comments_of_the_next(folder):
    texts = edited(folder, edits.remove_task, "washer").texts
    assert texts["gateway.toml"] == GATEWAY[: GATEWAY.index("[task")] + GATEWAY[GATEWAY.index("# The room") :]
    assert texts["agent.toml"] == AGENTS[AGENTS.index("# Under") :]


def test_a_comment_stays_unless_it_is_the_removed_tables_own(folder):
    own = '\n# About the washer\n[task.washer]  # this\nclasses = [\n  "a",\n  "b",\n]\n'
    rest = '\n# ---- Upstairs ----\n\n  # its door sticks\n[task.office]\nclasses = ["a", "b"]\n'
    (folder / "gateway.toml").write_text(f'prefix = "hb"\n{own}{rest}[task.washer.output]\nhold = "1m"\n# The end\n')
    assert edited(folder, edits.remove_task, "washer").texts["gateway.toml"] == f'prefix = "hb"\n{rest}# The end\n'


def test_what_a_preset_chose_can_be_overridden_and_left_to_it_again(folder):
    (folder / "gateway.toml").write_text(text := f'{GATEWAY}preset = "room"\nbudget = "5/day"\n')
    edited(folder, edits.set_asking, "office", "5/day", "").write(folder)
    configs = edited(folder, edits.set_keys, "office", {"every": "5m", "output.hold": "2m"})
    office = configs.gateway.tasks["office"]
    assert (office.every, office.output.hold, office.teaching.quiet_hours.waking_share) == (300, 120, 1)
    configs.write(folder)
    edited(folder, edits.set_asking, "office", "5/day", "22:00-07:00").write(folder)
    assert edited(folder, edits.set_keys, "office", {"every": None, "output.hold": None}).texts["gateway.toml"] == text
    with pytest.raises(BadInput, match="needs"):
        edited(folder, edits.remove_class, "office", "empty")


@pytest.mark.parametrize("task", ["washer", "office"])
def test_quiet_hours_and_phones_come_and_go(folder, task):
    expected = f'{GATEWAY}budget = "5/day"\n[home_assistant]\nurl = "http://127.0.0.1:1"\ntoken_file = "token"\n'
    (folder / "gateway.toml").write_text(expected)
    (folder / "token").write_text("token")
    edited(folder, edits.set_asking, task, "5/day", "23:00-06:00", ["mobile_app_a"]).write(folder)
    assert Draft(folder).check().gateway.table["task"][task]["teaching"]["quiet_hours"] == "23:00-06:00"
    assert edited(folder, edits.set_asking, task, "5/day", "", []).gateway.table == tomllib.loads(expected)


@pytest.mark.parametrize(
    "sensors",
    [
        '[agent.a.sensor.p]\nmqtt = "a"',
        '[agent.a.sensor]\np = { mqtt = "a" }',
        'sensor = { p = { mqtt = "a" } }',
        'sensor.p.mqtt = "a"\nsensor.p.field = "b"',
    ],
)
def test_sensors_can_be_added_and_removed_however_they_are_laid_out(folder, sensors):
    (folder / "agent.toml").write_text(f'[agent.a]\ntask = "washer"\n{sensors}')
    edited(folder, edits.add_sensors, "washer", [DOOR]).write(folder)
    left = edited(folder, edits.remove_sensor, "washer", "a", "p").agents.table["agent"]["a"]["sensor"]
    assert left == {"washer_door_contact": DOOR.table}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_is_edited_like_a_clean_one(folder, encoding):
    text = GATEWAY.replace("My house", "Küche")
    (folder / "gateway.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    edited(folder, edits.set_asking, "washer", "9/day", "").write(folder)
    assert (folder / "gateway.toml").read_text("utf-8") == text.replace("5/", "9/")


@pytest.mark.parametrize("start", STARTING_POINTS)
def test_every_starting_point_gives_a_valid_task(tmp_path, start):
    draft = Draft(tmp_path)
    edits.add_task(draft, "it", STARTING_POINTS[start], ["well", "unwell"])
    edits.add_sensors(draft, "it", [DOOR, *STARTING_POINTS[start].sensors])
    task = draft.check().gateway.tasks["it"]
    assert (task.every, task.normal) == (60, "well" if start == "machine" else None)


TEXT = st.text("ab\"'\\\n\r\x1b\x7f#=[]{}. é\N{GRINNING FACE}", min_size=1, max_size=6)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=TEXT, place=st.integers(0, 3))
def test_text_stays_text_or_is_refused(tmp_path, text, place):
    name, class_, topic, field = (text if at == place else "x" for at in range(4))
    draft = Draft(tmp_path)
    try:
        edits.add_task(draft, name, STARTING_POINTS["machine"], [class_, "other"])
        edits.add_sensors(draft, name, [Listener(topic, field=field)])
        texts = draft.check().texts
    except BadInput:
        assert not text.isalpha()
        return
    assert tomllib.loads(texts["gateway.toml"])["task"][name]["classes"] == [class_, "other"]
    [(agent, table)] = tomllib.loads(texts["agent.toml"])["agent"].items()
    assert (agent, table["task"], [*table["sensor"].values()]) == (name, name, [{"mqtt": topic, "field": field}])


def test_a_table_for_many_machines_is_left_to_the_hand(folder):
    (folder / "gateway.toml").write_text('[task."{name}"]\neach = ["a", "b"]\nclasses = ["ok", "bad"]\n')
    with pytest.raises(BadInput, match="by hand"):
        edited(folder, edits.remove_task, "a")


def test_neither_file_changes_if_one_cannot_be_written(folder):
    (folder / "agent.toml.next").mkdir()
    with pytest.raises(Failure, match="cannot write the config"):
        edited(folder, edits.remove_task, "washer").write(folder)
    files = {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}
    assert files == {"gateway.toml": GATEWAY, "agent.toml": AGENTS}


def test_a_file_keeps_its_mode_and_its_link(folder):
    (folder / "gateway.toml").rename(folder / "real.toml").chmod(0o640)
    (folder / "gateway.toml").symlink_to("real.toml")
    edited(folder, edits.set_asking, "washer", "9/day", "").write(folder)
    assert "9/day" in (folder / "real.toml").read_text()
    assert (folder / "real.toml").stat().st_mode & 0o777 == 0o640


def test_a_rename_follows_the_class_through_both_files(folder):
    keys = 'normal = "Idle"\nmax_miss_rate.idle = 0.1\nrequires = { idle = ["laundry"] }\nbudget ='
    teacher = 'answers_from = { mqtt = "button", map = { single = "idle" } }'
    (folder / "gateway.toml").write_text(GATEWAY.replace("budget =", keys).replace('answers = "now"', teacher))
    rule = 'rule.low = { when = "power < 2", then = "idle" }\n'
    (folder / "agent.toml").write_text(AGENTS.replace("# watts\n", f"\n{rule}"))
    for old, new in (("idle", "off"), ("off", "at rest")):
        edited(folder, edits.rename_class, "washer", old, new).write(folder)
    configs = edited(folder, edits.add_class, "washer", "idle")
    task = configs.gateway.tasks["washer"]
    assert (task.classes, task.spec.classes) == (("at rest", "running", "idle"), ("idle", "running", "idle 2"))
    assert [task.normal, *task.max_miss_rate, *task.requires] == ["at rest"] * 3
    assert task.teaching.answers_from.map == dict.fromkeys(["single", "idle", "off"], "at rest")
    assert configs.agents.agents["laundry"].rules["low"].then == "at rest"
    assert "# no dryer yet" in configs.texts["gateway.toml"]


def test_renaming_back_leaves_no_trace(folder):
    edited(folder, edits.rename_class, "washer", "idle", "off").write(folder)
    assert edited(folder, edits.rename_class, "washer", "off", "idle").texts["gateway.toml"] == GATEWAY
