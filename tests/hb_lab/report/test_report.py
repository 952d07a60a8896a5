import base64
import hashlib
import html
import json
import os
import random
import re
import shlex
import signal

import psutil
import pytest

from hb_lab.report import findings
from hb_lab.report.other_runs import OtherRuns, Point
from hb_lab.score import Played, Score
from hb_lab.settings import task_settings
from tests.support.streams import replay_json, room_rows, write_rows
from tests.support.waiting import wait_until


@pytest.fixture
def stream(tmp_path):
    draw, lines = random.Random(0), ["signal,<b>noise,label"]
    for _ in range(120):
        bad = draw.random() < 0.4
        lines.append(f"{draw.gauss(8 * bad, 1):.2f},{draw.random():.2f},{'<script>' if bad else 'good'}")
    (tmp_path / "parts.csv").write_text("\n".join(lines) + "\n")
    return tmp_path / "parts.csv"


def text_of(page, section):
    inside = re.search(f'id="{section}">(.*?)</section>', page, re.S)[1]
    return " ".join(html.unescape(re.sub("<.*?>", " ", inside, flags=re.S)).split())


def test_the_report_is_one_page_with_the_replays_own_figures(programs, stream):
    result = json.loads(programs.run("hb-lab", "replay", stream, "--json", "--report", "out.html").stdout)
    page = (programs.folder / "out.html").read_text("utf-8")

    assert f"Yes It was wrong in {100 * result['error']:.1f} %" in text_of(page, "works")
    assert f"{100 * result['error']:.1f} % 2% {result['labels_used']}" in text_of(page, "budgets")
    assert "0.2%" in text_of(page, "budgets") and "10%" in text_of(page, "budgets")
    assert f"120 {result['labels_used']} rounds labels" in text_of(page, "over-time")
    assert "<script>" in text_of(page, "confusion")
    assert float(re.search(r"points signal [\d.]+ % [\d.]+ % (\S+)", text_of(page, "devices"))[1]) > 20

    assert not re.search(r"<script|<b>|\b(src|href)=|url\((?!#)|@import", page)
    style = re.search("<style>(.*)</style>", page, re.S)[1]
    assert f"sha256-{base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()}" in html.unescape(page)


@pytest.mark.parametrize(("path", "complaint"), [("no/out.html", "can be written"), ("parts.csv", "overwrite")])
def test_a_bad_path_is_refused_before_the_replay(programs, stream, path, complaint):
    before = stream.read_text()
    done = programs.run("hb-lab", "replay", stream, "--report", path, code=2)
    assert complaint in done.stderr and "Replaying" not in done.stderr
    assert stream.read_text() == before


@pytest.mark.parametrize("ending", ["Ctrl-C", "a worker is killed"])
def test_a_report_that_is_cut_short_ends_without_a_traceback_and_leaves_nothing(programs, tmp_path, ending):
    (scratch := tmp_path / "scratch").mkdir()
    room, env = write_rows(tmp_path / "room.csv", room_rows()), os.environ | {"TMPDIR": str(scratch)}
    replay = programs.start("hb-lab", "replay", room, "--report", "out.html", env=env)
    replay.wait_for_log("fused decision")
    wait_until(lambda: [*scratch.rglob("*.db")], "the other replays")
    workers = [each for each in psutil.Process(replay.pid).children() if "spawn_main" in str(each.cmdline())]
    for process in [*workers, replay] if ending == "Ctrl-C" else workers:
        process.send_signal(signal.SIGINT if ending == "Ctrl-C" else signal.SIGKILL)
    assert replay.wait(30) == 1 and "Traceback" not in replay.log
    assert not any(each.is_running() for each in workers) and not [*scratch.iterdir()]


def test_the_error_without_a_device_is_that_of_a_replay_without_it(programs, stream):
    a, b, c = (("--device", each) for each in ("a=signal", "b=<b>noise", "c=<b>noise,signal"))
    programs.run("hb-lab", "replay", stream, *a, *b, *c, "--report", "out.html")
    shown = text_of((programs.folder / "out.html").read_text("utf-8"), "devices")
    for device, rest in (("a signal", b + c), ("c <b>noise, signal", a + b)):
        assert re.search(rf"{device} [\d.]+ % {100 * replay_json(stream, *rest)['error']:.1f} %", shown)


def test_a_file_with_sparse_labels_works_if_its_sensors_tell(programs, tmp_path):
    draw, rows = random.Random(0), [["signal", "label"]]
    for n in range(1200):
        bad = draw.random() < 0.4
        rows.append([f"{draw.gauss(8 * bad, 1):.2f}", "" if n % 20 != 19 else ("good", "bad")[bad]])
    programs.run("hb-lab", "replay", write_rows(tmp_path / "few.csv", rows), "--label-delay", 30, "--report", "o.html")
    page = (programs.folder / "o.html").read_text("utf-8")
    assert "Yes It was wrong" in text_of(page, "works")
    assert "passed to the next row that has one" in text_of(page, "settings")


@pytest.mark.parametrize("name", ["bad", "not ok", "a;b $(c)", "it's", 'say "no"', "x=1", "`id`", "1.5 mm", "zu groß"])
def test_a_suggested_flag_can_be_pasted_into_a_shell(name):
    classes = {"good": {"rows": 90, "recall": 1.0}, name: {"rows": 10, "recall": 0.1}}
    result = {"error": 0.09, "classes": classes, "agents": {"a": {"error": 0.09}}}
    (remark,) = findings.remarks(result, OtherRuns(Point(9, "2%", 100, 0.09, 0.1, 0.2, 9, 0.1), [], {}))
    flag, assignment = shlex.split(remark.text.split("`")[-2])
    assert (flag, task_settings(list(classes), [assignment]).max_miss_rate) == ("--set", {name: 0.1})


def conclusion(truths, decisions, labels, *others):
    score = Score(["a", "b"])
    for row, (truth, decision) in enumerate(zip(truths, decisions, strict=True)):
        score.add(Played(row, truth, decision, labels=row < labels))
    own = Point.of("2%", score)
    return [each.answer for each in findings.conclude(score, OtherRuns(own, sorted([own, *others]), {}), 100)]


SHIFTS = ("a" * 500 + "b" * 500) * 3
PARTS = "aaaaaaaaab" * 100
GOOD = Point(300, "10%", 3000, 0.001, 0.5, 0.01, 30, 1.0)


@pytest.mark.parametrize(
    ("truths", "decisions", "others", "answers"),
    [
        (SHIFTS, "aa" + SHIFTS[:-2], [GOOD], ["Yes", "About 60"]),
        (SHIFTS, SHIFTS, [], ["Yes", "60 or more"]),
        (SHIFTS, "a" * 20 + SHIFTS[:-20], [], ["Not as it stands", "No telling"]),  # as late as the answers alone
        (SHIFTS, "a" * 20 + SHIFTS[:-20], [GOOD], ["At another budget", "300 or more"]),
        (PARTS, "a" * 600 + PARTS[600:], [], ["In part", "60 or more"]),
        (PARTS, "a" * 1000, [], ["Not as it stands", "No telling"]),
        ("ab" * 6, "ab" * 6, [], ["Too little data", "No telling"]),
        (SHIFTS[:1000], SHIFTS[:1000], [], ["Too little data", "No telling"]),
    ],
    ids=range(8),
)
def test_it_works_only_if_it_beats_what_needs_no_sensor(truths, decisions, others, answers):
    assert conclusion(truths, decisions, 60, *others) == answers


def test_noise_beside_office_hours_does_not_work(programs, tmp_path):
    draw = random.Random(1)
    rows = [[f"{draw.gauss():.2f}", ("empty", "occupied")[at % 240 > 150]] for at in range(700)]
    programs.run("hb-lab", "replay", write_rows(tmp_path / "n.csv", [["x", "label"], *rows]), "--report", "o.html")
    page = (programs.folder / "o.html").read_text("utf-8")
    assert "Not as it stands" in text_of(page, "works") and "No telling" in text_of(page, "needs")
