"""Recorded states reach an agent as its devices' reports would."""

import json
from contextlib import closing
from datetime import datetime
from functools import partial

import pytest

from edge_agent import config, run
from edge_agent.inputs.recorded import Playback, RecordedInputs
from hb_lab.site import Site
from hb_runtime.virtual_time import LONG_AGO


@pytest.mark.parametrize(("setting", "sixth"), [("", 127), ('changes_every = "4m"', 347)])
def test_five_changes_open_their_rounds_at_once_and_the_sixth_waits(tmp_path, setting, sixth):
    (tmp_path / "agent.toml").write_text('state_dir = "."\nagent.hall = { task = "home", sensor.door.mqtt = "door" }')
    agents = config.load(tmp_path / "agent.toml")
    states = [(LONG_AGO + at, ("off", "on")[n % 2]) for n, at in enumerate([50, 107, 108, 109, 110, 111, 112])]
    with closing(Site(tmp_path)) as site:
        site.gateway(f'[task.home]\nclasses = ["away", "in"]\npreset = "home"\nevery = "1h"\n{setting}')
        playback, opened = Playback(site.world, {"door": states}), []
        inputs = partial(RecordedInputs, playback, {id(agents.agents["hall"].sensors["door"]): "door"})
        site.world.start(partial(run.assemble, agents, inputs_for=inputs))
        playback.run_until(LONG_AGO + 100)
        site.world.listen("hb/home/decision", lambda payload: opened.append(json.loads(payload)["time"]))
        playback.run_until(LONG_AGO + 600)
    assert [datetime.fromisoformat(each).timestamp() - LONG_AGO for each in opened] == [107, 108, 109, 110, 111, sixth]
