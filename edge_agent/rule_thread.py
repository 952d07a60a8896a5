"""The thread in which one of the user's Python rules runs."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue

from hb_maths.model import Probs

QUICK = 0.005  # seconds; waiting for a rule as quick as this costs less than coming back for its result


class RuleThread:
    """Makes calls one after another. Unlike a thread pool, it lets the program end while a call hangs."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Future[Probs | None], Callable[[], Probs | None]]] = SimpleQueue()
        self._was_quick = True
        threading.Thread(target=self._run, name="rule", daemon=True).start()

    def submit(self, call: Callable[[], Probs | None]) -> Future[Probs | None]:
        """`call` must not raise."""
        future: Future[Probs | None] = Future()
        was_quick, self._was_quick = self._was_quick, False
        self._calls.put((future, call))
        if was_quick:
            wait([future], QUICK)
        return future

    def _run(self) -> None:
        while True:
            future, call = self._calls.get()
            if future.set_running_or_notify_cancel():
                start, result = time.monotonic(), call()
                self._was_quick = time.monotonic() - start < QUICK
                future.set_result(result)
