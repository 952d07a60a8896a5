import pytest

from tests.support.streams import read_rows, replay, replay_json, room_rows, write_rows

DEVICES = ("--device", "desk=co2,door", "--device", "window=light")


@pytest.fixture
def room(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_rows(tmp_path / "room.csv", room_rows())


def decisions(stream, *flags):
    replay(stream, *DEVICES, *flags, "--decisions", stream.with_name("decisions.csv"))
    return read_rows(stream.with_name("decisions.csv"))


def test_the_figures_agree_with_the_decisions_and_votes(room, tmp_path):
    result = replay_json(room, *DEVICES, "--budget", "5%", "--decisions", "d.csv", "--votes", "v.csv")
    truths, made, votes = (
        [row["label"] for row in read_rows(room)],
        read_rows(tmp_path / "d.csv"),
        read_rows(tmp_path / "v.csv"),
    )
    assert list(made[0]) == ["row", "decision", "confidence", "asked"]
    assert [int(row["row"]) for row in made] == list(range(300))
    assert result["rounds"] == 300
    assert result["error"] == sum(row["decision"] != truth for row, truth in zip(made, truths, strict=True)) / 300
    assert result["error"] < result["commonest"]["error"] / 2
    assert 0 < result["labels_used"] == sum(row["asked"] == "1" for row in made) <= 20 + 15
    right = sum(vote["agent"] == "window" and vote["vote"] == truths[int(vote["row"])] for vote in votes)
    assert result["agents"]["window"]["error"] == (300 - right) / 300
    assert result["exploring_share"] == len({vote["row"] for vote in votes if vote["exploring"] == "1"}) / 300


def test_the_summary_sets_the_decision_beside_each_agent_and_the_commonest_class(room):
    result = replay(room)
    for words in ("labels used", "fused decision", "agent co2 alone", "agent door alone", 'always "', "recall"):
        assert words in result.stdout
    assert "100%" in result.stderr


@pytest.mark.parametrize("flags", [["--label-delay", "10"], ["--set", "preset=paper", "--seed", "3"]])
def test_real_processes_on_a_broker_decide_the_same(room, programs, broker, client, flags):
    programs.run("hb-lab", "replay", room, *DEVICES, *flags, "--broker", broker.url, "--decisions", "live.csv")
    assert read_rows(programs.folder / "live.csv") == decisions(room, *flags)
    assert sum(topic.endswith("/from/desk") for topic, _ in client.heard) >= 300


def test_labels_that_nobody_asked_for_change_nothing(room, tmp_path):
    before, rows = decisions(room, "--label-delay", "3"), room_rows()
    for row, made in zip(rows[1:], before, strict=True):
        if made["asked"] == "0":
            row[-1] = {"empty": "occupied", "occupied": "empty"}[row[-1]]
    assert decisions(write_rows(tmp_path / "flipped.csv", rows), "--label-delay", "3") == before


@pytest.mark.parametrize("learner", ["adaptive", "uniform"])
def test_cutting_off_the_end_changes_no_earlier_decision(room, tmp_path, learner):
    rows, flags = room_rows(), ("--set", f"learner={learner}")
    rows[-1][0] = "1e6"  # it would show in any scaling that looked ahead
    whole = decisions(write_rows(room, rows), *flags)
    assert decisions(write_rows(tmp_path / "cut.csv", rows[:121]), *flags) == whole[:120]


def test_an_answer_is_learnt_just_before_its_round_plus_the_delay(room, tmp_path):
    rows, flags = room_rows(), ("--budget", "all", "--label-delay", "7")
    before = decisions(room, *flags)
    rows[1 + 5][-1] = {"empty": "occupied", "occupied": "empty"}[rows[1 + 5][-1]]
    after = decisions(write_rows(tmp_path / "changed.csv", rows), *flags)
    assert next(at for at in range(300) if before[at] != after[at]) == 5 + 7


def test_a_seed_repeats_and_another_differs(room):
    first, again, other = (decisions(room, "--set", "preset=paper", "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other


def test_every_kind_of_budget(room, tmp_path):
    def asked(*flags):
        return {row["row"] for row in decisions(room, "--votes", "v.csv", *flags) if row["asked"] == "1"}

    def explored():
        return {vote["row"] for vote in read_rows(tmp_path / "v.csv") if vote["exploring"] == "1"}

    assert len(asked("--budget", "all")) == 300
    assert asked("--budget", "none") == set()
    assert asked("--budget", "exploring") == explored()
    assert asked("--budget", "10%", "--set", "spot_checks=0") <= explored()
    assert asked("--budget", "144/day", "--set", "every=1m") == asked("--budget", "10%")


def test_wrong_and_missing_answers(room):
    assert replay_json(room, "--budget", "all", "--wrong-answers", "1")["error"] > 0.8
    half = replay_json(room, "--budget", "all", "--unanswered", "0.5")
    assert half["questions"] == 300
    assert 120 < half["labels_used"] < 180


def test_a_row_without_a_label_is_played_but_not_scored_and_an_empty_row_of_readings_is_wrong(room):
    rows = room_rows(50)
    rows[10][-1], rows[20][:3] = "", ["", "", ""]
    result = replay_json(write_rows(room, rows), "--budget", "all", "--decisions", "d.csv")
    assert (result["rounds"], result["scored"], result["labels_used"]) == (50, 49, 49)
    assert read_rows(room.with_name("d.csv"))[19]["decision"] == ""


def test_a_question_about_a_row_without_a_label_passes_to_the_next_that_has_one(room):
    rows = [[*row[:-1], row[-1] if n % 10 == 0 else ""] for n, row in enumerate(room_rows(600))]
    result = replay_json(write_rows(room, rows), "--decisions", "d.csv")
    asked = [int(row["row"]) + 1 for row in read_rows(room.with_name("d.csv")) if row["asked"] == "1"]
    assert 10 <= result["labels_used"] == result["questions"] == len(asked) < 60
    assert all(rows[n][-1] for n in asked)


def test_a_class_cannot_become_a_formula(room):
    rows = [[*row[:-1], {"empty": "=cmd()", "occupied": "-1"}.get(row[-1], row[-1])] for row in room_rows()]
    assert {row["decision"] for row in decisions(write_rows(room, rows))} == {"", "'=cmd()", "-1"}


def test_the_live_system_goes_on_from_saved_state(room, site, tmp_path):
    saved = replay(room, *DEVICES, "--save-state", "state", "--task", "office")
    assert "agent desk, with the sensors co2, door" in saved.stderr
    site.gateway('[task.office]\nclasses = ["occupied", "empty"]')
    site.agent("""
        [agent.desk]
        task = "office"
        sensor.co2 = { mqtt = "co2" }
    """)
    for co2, truth in ((900, "occupied"), (430, "empty"), (880, "occupied")):
        site.publish("co2", co2)
        assert site.trigger()["class"] == truth
    status = site.status()
    assert (status["labels"], status["agents"]["desk"]["labels_applied"]) == (300, 300)
    assert "exists and was left as it is" in replay(room, "--save-state", "state", "--task", "office", code=2).stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--budget", "lots"], "--budget: 'lots' is not a budget"),
        (["--budget", "20/day"], "--set every=10s"),
        (["--set", "budgte=all"], 'did you mean "budget"?'),
        (["--set", "horizon=10"], "write uniform.horizon"),
        (["--set", "fuser"], "KEY=VALUE"),
        (["--set", "max_miss_rate.ocupied=0.1"], 'did you mean "occupied"?'),
        (["--device", "desk"], "NAME=COLUMN"),
        (["--device", "a/b=co2"], "cannot be a name"),
        (["--device", "desk=c02"], 'did you mean "co2"?'),
        (["--device", "desk=co2", "--devices", "d.toml"], "exclude each other"),
        (["--devices", "absent.toml"], "absent.toml"),
        (["--label-delay", "0"], "--label-delay"),
        (["--wrong-answers", "nan"], "--wrong-answers"),
        (["--broker", "localhost"], "mqtt://host:1883"),
        (["--decisions", "room.csv"], "would overwrite"),
        (["--decisions", "no/such/folder.csv"], "no/such/folder.csv"),
    ],
)
def test_a_mistake_ends_with_one_line(room, flags, words):
    before = room.read_bytes()
    [line] = replay(room, *flags, code=2).stderr.splitlines()
    assert words in line
    assert room.read_bytes() == before


def test_a_broker_that_is_down_is_named(room, mosquitto, monkeypatch):
    monkeypatch.setattr("hb_lab.live.CONNECT_WAIT", 0.5)
    assert mosquitto.url in replay(room, "--broker", mosquitto.url, code=1).stderr


def test_a_rule_that_names_no_class_is_refused(room, tmp_path):
    (tmp_path / "d.toml").write_text('[desk]\ncolumns = ["co2"]\nrule.high = { when = "co2 > 650", then = "ocupied" }')
    assert 'desk.rule.high: "ocupied" is not a class; did you' in replay(room, "--devices", "d.toml", code=2).stderr


def test_flags_settle_a_files_form(tmp_path):
    (tmp_path / "lab.csv").write_text("load result\n" + "1,250 да\n2,500 нет\n" * 20, "cp1251")
    result = replay_json(tmp_path / "lab.csv", "--encoding", "cp1251", "--separator", "space", "--decimal", ",")
    assert set(result["classes"]) == {"да", "нет"}
