"""A gateway and its agents, from their real configs, on virtual time."""

import itertools
import json
import math
import textwrap
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, Final, get_args

from aggregator import config as gateway_config
from aggregator import run as gateway
from edge_agent import config as agent_config
from edge_agent import run as agent
from hb_runtime.virtual_time import LONG_AGO, Program, World
from protocol.topics import Leaf

LEAVES: Final = tuple(leaf for leaf in get_args(Leaf) if leaf not in ("all", "gateway"))  # the public ones


class Site:
    """Runs a whole site in one thread, with no broker. Its time passes only in `run`.

    It writes `gateway.toml`, `agent.toml` and the programs' state into `folder`. `start` is a Unix time.
    """

    _show_after = math.inf  # the status is stored only at `close`, since doing so after each round is slow

    def __init__(self, folder: Path | str, start: float = LONG_AGO) -> None:
        self.folder, self.world = Path(folder), World(start)
        self._heard: dict[tuple[str, str], list[bytes]] = defaultdict(list)  # by task and leaf
        self._task = ""
        self.folder.mkdir(parents=True, exist_ok=True)

    def gateway(self, text: str) -> Program:
        """Start a gateway from the text of its config, and let pass the second in which it takes up its tasks."""
        self.config = gateway_config.load(self._write("gateway.toml", text))
        self._task = next(iter(self.config.tasks))
        for task, leaf in itertools.product(self.config.tasks, LEAVES):
            if (task, leaf) not in self._heard:
                self.world.listen(self.config.topics(task)[leaf], self._heard[task, leaf].append)
        program = self.world.start(partial(gateway.assemble, self.config, show_after=self._show_after))
        self.run(1)
        return program

    def agent(self, text: str) -> Program:
        """Start the agents of one config, from its text."""
        return self.world.start(partial(agent.assemble, agent_config.load(self._write("agent.toml", text))))

    def publish(self, topic: str, value: object = b"", retain: bool = False) -> None:
        """Deliver a message, and all that it causes. Bytes and text go as they are, and anything else as JSON."""
        if not isinstance(value, bytes):
            value = (value if isinstance(value, str) else json.dumps(value)).encode()
        self.world.publish(topic, value, retain=retain)
        self.world.settle()

    def run(self, seconds: float) -> None:
        if not 0 <= seconds < math.inf:
            raise ValueError(f"cannot run for {seconds} seconds; expected 0 or more")
        self.world.run(seconds)

    def all(self, leaf: str, task: str | None = None) -> list[Any]:
        """Everything on one of a task's public topics, oldest first. The task is the gateway's first unless named."""
        return [_document(payload) for payload in self._payloads(leaf, task)]

    def last(self, leaf: str, task: str | None = None) -> Any:
        """The newest of `all`, or None if there is none."""
        return _document(payloads[-1]) if (payloads := self._payloads(leaf, task)) else None

    def close(self) -> None:
        """Stop the programs cleanly. A new site in the same folder goes on from their state."""
        self.world.close()

    def _payloads(self, leaf: str, task: str | None = None) -> list[bytes]:
        if leaf not in LEAVES:
            raise ValueError(f'there is no topic "{leaf}"; expected one of {", ".join(LEAVES)}')
        if task and (task, leaf) not in self._heard:
            raise ValueError(f'there is no task "{task}"')
        return self._heard.get((task or self._task, leaf), [])

    def _write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(textwrap.dedent(text), "utf-8")
        return self.folder / name


def _document(payload: bytes) -> Any:
    return json.loads(payload) if payload.startswith(b"{") else payload.decode()
