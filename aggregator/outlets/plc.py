"""Back to the PLC: each task's state, its alarm, the part's key and a heartbeat, in holding registers."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import msgspec

from aggregator.config import Config
from aggregator.running.task_runner import TaskRunner
from hb_runtime.config_file import in_file, inside
from hb_runtime.devices import DeviceDown, back_off
from hb_runtime.devices.modbus import Address, Connection, Refused
from hb_runtime.environment import Environment
from hb_runtime.errors import Failure
from hb_runtime.loop import IdleNode
from protocol.public import Alarm, Decision

from .plc_settings import ALARM_CODES, UNKNOWN, PlcSettings

log = logging.getLogger(__name__)

BEAT = 1.0  # seconds
BEATS = 32_768  # the heartbeat then starts again from 0, so that it also fits a signed register
WAITING = 64  # results of one task that may wait for a slow PLC; older ones are dropped


class _Result(NamedTuple):
    """Holds what a task's registers should say."""

    code: int
    key: Sequence[int] = ()


class _Output:
    """Keeps one task's registers up to date. The loop gives it results, and a writer's thread calls `write`."""

    def __init__(
        self, task: str, settings: PlcSettings, classes: Sequence[str], on_fault: Callable[[str, str | None], None]
    ) -> None:
        """`on_fault` gets the task and the cause when writes begin to fail, and None when they work again."""
        self.task, self._settings, self._codes = task, settings, settings.codes_for(classes)
        self.beat, self._on_fault = 0, on_fault
        self._state, self._alarm = UNKNOWN, ALARM_CODES["normal"]
        self._about_a_part = self._key_misfits = False
        self._latest = _Result(UNKNOWN, settings.key.words(None) if settings.key else ())
        self._waiting: deque[_Result] = deque(maxlen=WAITING)
        self._failures, self._retry_at = 0, -math.inf

    def on_state(self, payload: bytes) -> None:
        self._state = self._codes.get(payload.decode(), UNKNOWN)
        if not self._about_a_part:
            self._show(self._state, None)

    def on_decision(self, payload: bytes) -> None:
        """A part gets its own decision, and not the state, which may have been steadied over several parts."""
        if self._settings.key:
            decision = msgspec.json.decode(payload, type=Decision)
            if decision.key is not None:
                known = None if decision.code == "untaught" else decision.class_  # a line must not act on a guess
                self._show(self._codes.get(known or "", UNKNOWN), decision.key)
            elif self._about_a_part:
                self._show(self._state, None)
            self._about_a_part = decision.key is not None

    def on_alarm(self, payload: bytes) -> None:
        """It is written with the next state or beat."""
        self._alarm = ALARM_CODES[msgspec.json.decode(payload, type=Alarm).state]

    def on_beat(self) -> None:
        """All is written again, in case the PLC has restarted."""
        self.beat = (self.beat + 1) % BEATS
        if not self._waiting:
            self._waiting.append(self._latest)

    def write(self, connection: Connection) -> None:
        if not self._waiting or time.monotonic() < self._retry_at:
            return
        while self._failures and len(self._waiting) > 1:  # those parts have gone by
            self._waiting.popleft()
        try:
            while self._waiting:
                for first, words in self._requests(self._waiting.popleft()):
                    connection.write(self._settings.unit_id, first, words)
        except (DeviceDown, Refused) as error:
            if not self._failures:
                log.warning("%s: cannot write to the PLC: %s. Trying again", self.task, error)
                self._on_fault(self.task, str(error))
            self._failures += 1
            self._retry_at = time.monotonic() + back_off(self._failures)
        else:
            if self._failures:
                log.info("%s: the PLC is written to again", self.task)
                self._on_fault(self.task, None)
            self._failures = 0

    def _show(self, code: int, key: str | None) -> None:
        layout = self._settings.key
        try:
            self._latest, self._key_misfits = _Result(code, layout.words(key) if layout else ()), False
        except ValueError as error:
            if not self._key_misfits:  # one line for a run of such parts
                log.warning("%s: the PLC gets no result for %r, as that key %s", self.task, key, error)
            self._show(UNKNOWN, None)
            self._key_misfits = True
        else:
            self._waiting.append(self._latest)

    def _requests(self, result: _Result) -> Iterator[tuple[int, list[int]]]:
        """Registers that touch go in one request. Otherwise the key follows the state, so it never comes too early."""
        values = {"state": [result.code], "alarm": [self._alarm], "key": result.key, "heartbeat": [self.beat]}
        spans = self._settings.registers
        words = {at: word for name, span in spans.items() for at, word in zip(span, values[name], strict=True)}
        for first in [span.start for span in spans.values()]:
            if first in words:
                while first - 1 in words:
                    first -= 1
                run: list[int] = []
                while first + len(run) in words:
                    run.append(words.pop(first + len(run)))
                yield first, run


class _Writer:
    """Writes the outputs at one address, on a thread of its own, so that a slow PLC delays no decision."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.outputs: list[_Output] = []
        self.news, self._stopping = threading.Event(), False
        self.thread = threading.Thread(target=self._run, name="plc", daemon=True)

    def stop(self) -> None:
        self._stopping = True
        self.news.set()

    def _run(self) -> None:
        with closing(self._connection):
            last = False
            while not last and self.news.wait():
                self.news.clear()
                last = self._stopping
                for output in self.outputs:
                    output.write(self._connection)


class PlcOutlet(IdleNode):
    """Writes to PLCs what the tasks publish. It stands between them and the broker, as their `send`."""

    def __init__(self, config: Config, env: Environment) -> None:
        """Connects to nothing yet. Raises BadInput if the library is missing."""
        self._env, self._beat_at = env, math.inf
        self._runners: Mapping[str, TaskRunner] = {}
        self._writers: dict[Address, _Writer] = {}
        self._taps: dict[str, tuple[Callable[[bytes], None], _Writer]] = {}
        for task, settings in config.plcs.items():
            if settings.address not in self._writers:
                self._writers[settings.address] = _Writer(_connection_of(config, task))
            writer = self._writers[settings.address]
            output = _Output(task, settings, config.tasks[task].classes, self._report_fault)
            writer.outputs.append(output)
            self._taps[config.topics(task)["state"]] = output.on_state, writer
            self._taps[config.topics(task)["decision"]] = output.on_decision, writer
            self._taps[config.topics(task)["alarm"]] = output.on_alarm, writer

    def start(self, runners: Mapping[str, TaskRunner]) -> None:
        """A task's heartbeat goes on only while this gateway is deciding it. Its runner is told of failed writes."""
        self._runners, self._beat_at = runners, -math.inf
        for writer in self._writers.values():
            writer.thread.start()

    def send(self, topic: str, payload: bytes, **options: Any) -> None:
        self._env.send(topic, payload, **options)
        if topic in self._taps:
            take, writer = self._taps[topic]
            take(payload)
            writer.news.set()

    def next_wake(self) -> float:
        return self._beat_at

    def wake(self, now: float) -> None:
        self._beat_at = now + BEAT
        for writer in self._writers.values():
            for output in writer.outputs:
                if self._runners[output.task].report.serving:
                    output.on_beat()
                    writer.news.set()

    def stop(self, now: float) -> None:
        """The last results get a moment to be written."""
        for writer in self._writers.values():
            writer.stop()
        for writer in self._writers.values():
            writer.thread.join(max(0.0, now + BEAT - time.monotonic()))

    def _report_fault(self, task: str, fault: str | None) -> None:
        self._env.soon(lambda: self._runners[task].note_fault("plc", fault, self._env.now()))


def check_registers(config: Config) -> str:
    """Read each register that would be written, and write none. Raises Failure, or BadInput."""
    for task, settings in config.plcs.items():
        with closing(_connection_of(config, task)) as connection:
            for name, span in settings.registers.items():
                try:
                    connection.read(settings.unit_id, "holding", span.start, len(span))
                except (DeviceDown, Refused) as error:
                    raise Failure(f"task.{task}.plc.{name}: {error}") from error
    return "the registers are there, at " + ", ".join(dict.fromkeys(str(each.address) for each in config.plcs.values()))


def _connection_of(config: Config, task: str) -> Connection:
    settings = config.plcs[task]
    with in_file(config.path), inside(f"task.{task}.plc"):
        return Connection(settings.address, settings.baud, settings.framing, settings.timeout)
