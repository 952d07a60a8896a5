import re
import signal

import psutil
import pytest

from hb_lab.replay import make_plan, play
from hb_runtime.mqtt import local_broker
from tests.support.streams import room_rows, write_rows
from tests.support.waiting import wait_until


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM])
def test_the_demo_leaves_no_process_behind(programs, ending):
    demo = programs.start("hb-lab", "demo")
    demo.wait_for_log("error so far")
    children = psutil.Process(demo.pid).children(recursive=True)
    assert len(children) == 5  # a broker, a gateway and three agents
    if ending:
        demo.send_signal(ending)
    assert (demo.wait(120) == 0) == (ending is None)
    wait_until(lambda: all(map(is_gone, children)), timeout=0)
    if ending is None:
        errors = [float(figure) for figure in re.findall(r"([\d.]+) %  #", demo.log)]
        assert errors[-1] < min(12, errors[0])
        assert "fused decision" in demo.log


def test_amqtt_stands_in_for_mosquitto(monkeypatch, tmp_path):
    monkeypatch.setattr(local_broker, "find_mosquitto", lambda: None)
    plan = make_plan(write_rows(tmp_path / "room.csv", room_rows(40)), budget="all")
    with local_broker.local_broker() as (broker, name):
        played = list(play(plan, broker=broker))
    assert name == "amqtt"
    assert sum(each.decision == each.truth for each in played) > 28
