"""The stage in one thread, on virtual time."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from aggregator import config as gateway_config
from aggregator.running.task_runner import TaskRunner
from edge_agent import config as agent_config
from edge_agent.run import open_agent
from edge_agent.source import Sample
from hb_runtime.errors import Failure
from hb_runtime.mqtt.broker import Broker
from hb_runtime.virtual_time import World
from protocol.topics import DEFAULT_PREFIX, Topics
from protocol.votes import Reading

from .plan import ReplayPlan
from .stage import Stage

ROW_TIME = 0.1  # virtual seconds; only the pace of saving and tidying depends on it


@contextmanager
def in_memory(plan: ReplayPlan, task: str = "replay", state_dir: Path | None = None) -> Iterator[Stage]:
    with TemporaryDirectory(prefix="hb-replay-") as scratch, closing(World()) as world:
        yield _InMemory(plan, Topics(DEFAULT_PREFIX, task), world, state_dir or Path(scratch))


class _Columns:
    """One agent's view of the current row."""

    def __init__(self, columns: Sequence[str], row: Callable[[], Reading]) -> None:
        self._columns, self._row = columns, row

    def sample(self, key: str | None, now: float) -> Sample:
        row = self._row()
        reading = {column: row[column] for column in self._columns if column in row}
        return Sample(reading, "" if reading else "its cells are empty")


class _InMemory(Stage):
    """Plays rows to agents and a gateway in this thread."""

    def __init__(self, plan: ReplayPlan, topics: Topics, world: World, state_dir: Path) -> None:
        super().__init__(plan, topics)
        self._world = world
        self._row: Reading = {}
        for topic, listener in self._listeners.items():
            world.listen(topic, listener)
        nowhere, task = Broker("", 0), topics.task
        agents = {name: agent_config.parse_agent(name, plan.agent(name, task, "rows"), Path()) for name in plan.devices}
        config = agent_config.Config(nowhere, topics.prefix, state_dir, agents)
        sources = {name: _Columns(device.columns, lambda: self._row) for name, device in plan.devices.items()}
        gateway = gateway_config.Config(nowhere, topics.prefix, Path(), state_dir, {task: plan.settings})
        world.start(lambda around: [TaskRunner(gateway, task, around, show_after=math.inf)])
        world.start(
            lambda around: [open_agent(config, agents[name].load_setup(), sources[name], around) for name in agents]
        )
        world.run(1)

    def _show(self, key: str, values: Reading) -> None:
        self._world.run(ROW_TIME)
        self._row = values

    def _send(self, topic: str, payload: bytes) -> None:
        self._world.publish(topic, payload)
        self._world.settle()

    def _wait(self, done: Callable[[], bool]) -> None:
        if not done():
            raise Failure("the replay stopped, as its state could not be stored; free some temporary disk space")
