"""The user's Python rules, run beside the loop so that a slow or hanging one holds up nothing else."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from functools import partial

import numpy as np

from edge_agent.learning.base import GivenRule
from hb_maths.model import Probs
from protocol.votes import Reading

log = logging.getLogger(__name__)

PATIENCE = 0.5  # seconds to wait for a rule about a reading for which no opinion was stored

Submit = Callable[[Callable[[], Probs | None]], Future[Probs | None]]
"""Has a call made in another thread."""

Calls = Mapping[str, Future[Probs | None] | None]
"""By rule. None stands for a rule that was not called, as it is still busy with a call that took too long."""

Opinions = Mapping[str, list[float] | None]
"""What each rule said of one reading, as plain data."""


class BackgroundRules:
    """Asks each rule once about a reading. A learner gets `stand_ins`, which repeat the opinions given to `recall`."""

    def __init__(self, rules: Mapping[str, GivenRule], threads: Mapping[str, Submit]) -> None:
        self._rules, self._threads = rules, threads
        self.stand_ins: dict[str, GivenRule] = {name: partial(self._opinion, name) for name in threads}
        self._overdue: dict[str, Future[Probs | None]] = {}
        self._reading: Reading = {}
        self._opinions: Opinions = {}

    def start(self, reading: Reading) -> Calls:
        return {name: self._start(name, reading) for name in self._threads}

    def finish(self, calls: Calls) -> Opinions:
        """A rule that has not returned by now has nothing to say."""
        results = {name: self._finish(name, call) for name, call in calls.items()}
        return {name: None if probs is None else probs.tolist() for name, probs in results.items()}

    def recall(self, reading: Reading, opinions: Opinions) -> None:
        self._reading, self._opinions = reading, opinions

    def _opinion(self, name: str, reading: Reading) -> Probs | None:
        if name in self._opinions and reading == self._reading:
            return None if (probs := self._opinions[name]) is None else np.array(probs)
        if call := self._start(name, reading):
            wait([call], PATIENCE)
        return self._finish(name, call)

    def _start(self, name: str, reading: Reading) -> Future[Probs | None] | None:
        if name in self._overdue and not self._overdue[name].done():
            return None
        self._overdue.pop(name, None)
        return self._threads[name](partial(self._rules[name], dict(reading)))

    def _finish(self, name: str, call: Future[Probs | None] | None) -> Probs | None:
        if call is None or call.done():
            return call.result() if call else None
        if self._overdue.setdefault(name, call) is call:
            log.warning("rule %s took too long, and is left out until that call returns", name)
        else:
            call.cancel()
        return None
