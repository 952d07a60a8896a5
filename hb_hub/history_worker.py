"""The process that learns a history for the hub. It works in one folder, and prints lines of JSON."""

import json
import logging
import math
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

import aggregator.config
import aggregator.run
import edge_agent.config
import edge_agent.run
from aggregator.asking.budget import Budget
from aggregator.core.labels.marks import marks
from aggregator.core.settings import TaskSettings, Teaching
from edge_agent.inputs.recorded import Playback, RecordedInputs, States
from hb_runtime.mqtt.broker import Broker
from hb_runtime.virtual_time import World
from protocol import public
from protocol.durations import Duration
from protocol.public import Answer
from protocol.topics import DEFAULT_PREFIX

STEPS = 100  # in which the progress is told
EPISODES_EVERY = 240  # seconds between rounds, for a learner that hears each change between them anyway


def learn(
    state_dir: Path,
    config: Path,
    settings: TaskSettings,
    agent: edge_agent.config.AgentConfig,
    states: Mapping[str, States],
    stretches: Iterable[tuple[float, float, str]],
    labels: Iterable[tuple[float, str]],
    until: float,
    progress: Callable[[float], None],
) -> int:
    """Run a task and its agent over each sensor's states. Returns the labels that the stretches gave.

    The user's own learner or fuser is looked for beside `config`.
    """
    nowhere, settings = Broker("", 0), _for_playing(settings)
    gateway = aggregator.config.Config(nowhere, DEFAULT_PREFIX, config, state_dir, {agent.task: settings})
    agents = edge_agent.config.Config(nowhere, DEFAULT_PREFIX, state_dir, {agent.name: agent}, config)
    start, topics = min(timed[0][0] for timed in states.values() if timed), gateway.topics(agent.task)
    ticks = [(start + (until - start) * step / STEPS, None) for step in range(1, STEPS + 1)]
    moments = [(at, Answer(name)) for at, name in labels]
    labelled: set[int] = set()
    with closing(World(start)) as world:
        playback = Playback(world, states)
        inputs = partial(RecordedInputs, playback, {id(agent.sensors[name]): name for name in states})
        world.start(partial(aggregator.run.assemble, gateway, show_after=math.inf))
        world.start(partial(edge_agent.run.assemble, agents, inputs_for=inputs))
        world.listen(topics["receipt"], lambda receipt: labelled.update(json.loads(receipt).get("rounds", ())))
        for at, answer in sorted([*marks(stretches, settings), *moments, *ticks], key=lambda each: each[0]):
            playback.run_until(at)
            if answer:
                if not answer.is_span:
                    world.publish(topics["trigger"], b"")  # so that each moment has a round of its own
                world.publish(topics["answer"], public.encode(answer))
            else:
                progress((at - start) / (until - start))
        world.run(1)
    return len(labelled)


def _for_playing(settings: TaskSettings) -> TaskSettings:
    """It starts afresh, asks nothing, and hears no other device."""
    if settings.learns_stretches:
        every = Duration(max(EPISODES_EVERY, settings.every or 0))
        settings = replace(settings, every=every, changes_every=every)
    silent = replace(settings, budget=Budget.parse("none"), spot_checks=0.0, teaching=Teaching())
    return replace(silent, start_from=None, trigger_from=None)


def main(folder: Path) -> None:
    def tell(**news: object) -> None:
        print(json.dumps(news), flush=True)  # if the hub has gone, this ends the process

    logging.disable(logging.WARNING)  # about times long past
    try:
        order = pickle.loads((folder / "order").read_bytes())
        tell(labels=learn(folder / "state", **order, progress=lambda share: tell(done=share)))
    except (BrokenPipeError, KeyboardInterrupt):
        sys.exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
