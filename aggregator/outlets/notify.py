"""The tasks' notices as messages, through Apprise."""

import logging
import threading
from collections.abc import Mapping
from itertools import islice
from typing import Any

from aggregator.config import Config
from aggregator.running.task_runner import TaskRunner
from hb_runtime.environment import Environment
from hb_runtime.errors import BadInput, how_to_install
from hb_runtime.loop import IdleNode

log = logging.getLogger(__name__)

LOOK_EVERY = 1.0  # seconds; what happens within one goes in one message
RETRY = (2.0, 300.0)  # seconds before the second attempt, and at most
LINES = 20  # notices in one message


def service_of(config: Config) -> Any:
    """What the URL names, with nothing sent. Raises BadInput, which never quotes the URL."""
    try:
        import apprise
    except ImportError:
        raise BadInput(f"{config.path}: notify needs the extra notify; {how_to_install('notify')}") from None
    for name in ("apprise", "urllib3"):  # their logs quote the URL
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    url = (config.notify or "").strip()
    if "\n" in url or not (service := apprise.Apprise.instantiate(url)):
        raise BadInput(f'{config.path}: notify: this is not one Apprise URL, such as "ntfys://ntfy.example.org/pumps"')
    return service


class Notifier(IdleNode):
    """Sends what the tasks have to tell, on a thread of its own, and tries again until it has gone."""

    def __init__(self, config: Config, runners: Mapping[str, TaskRunner], env: Environment) -> None:
        self._service, self._runners, self._env = service_of(config), runners, env
        self._due, self._retry_in = env.now(), RETRY[0]
        self._sending = False

    def next_wake(self) -> float:
        return self._due

    def wake(self, now: float) -> None:
        self._due = now + LOOK_EVERY
        unsent = ((task, text) for task, runner in self._runners.items() for text in runner.notices.unsent)
        if not self._sending and (notices := list(islice(unsent, LINES))):
            self._sending = True
            threading.Thread(target=self._send, args=(notices,), name="notify", daemon=True).start()

    def _send(self, notices: list[tuple[str, str]]) -> None:
        import apprise

        title = ", ".join(dict.fromkeys(task for task, _ in notices))
        body, sent = "\n".join(f"{task}: {text}" for task, text in notices), False
        try:
            sent = bool(apprise.Apprise(self._service).notify(body, title, apprise.NotifyType.WARNING, "text"))
        finally:
            self._env.soon(lambda: self._note(notices, sent))

    def _note(self, notices: list[tuple[str, str]], sent: bool) -> None:
        now, self._sending = self._env.now(), False
        refused = f"the {self._service.service_name} service did not take it; check the URL, and the link"
        if not sent and self._retry_in == RETRY[0]:
            log.warning("cannot send a message: %s. Trying again", refused)
        for task, text in notices:
            self._runners[task].note_fault("notify", None if sent else refused, now)
            if sent:
                self._runners[task].notices.sent(text)
        self._due = now + (LOOK_EVERY if sent else self._retry_in)
        self._retry_in = RETRY[0] if sent else min(2 * self._retry_in, RETRY[1])
