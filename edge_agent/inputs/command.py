"""What a program prints. It is run from a list of arguments, never through a shell."""

import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from hb_runtime.config_file import SettingError
from protocol import limits
from protocol.durations import Duration

from .polled import PolledInput, TextOptions
from .selection import NoValue

EVERY = 10.0  # seconds; starting a process costs milliseconds
TIMEOUT = 5.0  # seconds


class CommandOptions(TextOptions, kw_only=True, frozen=True):
    """Holds the keys of a `command` sensor."""

    SOURCE = ("command", "timeout")
    command: tuple[str, ...] | str  # text is let in only to be refused with the way out
    timeout: Duration | None = None

    @property
    def usual_interval(self) -> float:
        return EVERY

    def check(self, folder: Path) -> None:
        super().check(folder)
        if isinstance(self.command, str) or not self.command or not self.command[0]:
            raise SettingError("command", 'no shell is used, so list the arguments: ["vcgencmd", "measure_temp"]')
        if sys.platform == "win32":  # where a pipe cannot be waited on, nor a process group be ended
            raise SettingError("command", "does not work on Windows; run the program from a python sensor")


class CommandInput(PolledInput[CommandOptions]):
    """Runs a program, with a bound on its time and its output."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._program = self._options.command[0]
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()  # so that `stop` cannot miss a process that is just being started

    def read(self) -> object:
        with self._start() as process:
            try:
                output, errors = self._collect(process)
            finally:
                self._kill()
                self._process = None
        if process.returncode:
            last_words = errors.decode(errors="replace").strip().rpartition("\n")[2][:200]
            raise NoValue(f"{self._program} ended with status {process.returncode}: {last_words or 'no message'}")
        return output

    def stop(self, now: float) -> None:
        super().stop(now)
        if self._starting.acquire(timeout=1):  # a start can hang on a dead network drive
            self._kill()
            self._starting.release()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._stopped.is_set():
                raise NoValue("stopped")
            try:
                self._process = subprocess.Popen(
                    self._options.command,
                    cwd=self._folder,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,  # its children can then be ended with it
                )
            except OSError as error:
                raise NoValue(f"cannot run {self._program}: {error.strerror}") from error
            return self._process

    def _collect(self, process: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
        """Like `communicate`, but with a bound on what is kept."""
        assert process.stdout and process.stderr
        timeout = self._options.timeout or TIMEOUT
        deadline = time.monotonic() + timeout
        too_slow = NoValue(f"{self._program} did not finish in {timeout:g} s; raise timeout if it needs longer")
        output, errors = bytearray(), bytearray()
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ, output)
            selector.register(process.stderr, selectors.EVENT_READ, errors)
            while selector.get_map():
                if (left := deadline - time.monotonic()) <= 0:
                    raise too_slow
                for pipe, _ in selector.select(left):
                    if chunk := os.read(pipe.fd, 65_536):
                        pipe.data.extend(chunk)
                    else:
                        selector.unregister(pipe.fd)
                if len(output) + len(errors) > limits.MESSAGE_BYTES:
                    raise NoValue(f"{self._program} printed over {limits.MESSAGE_BYTES // 1024} KiB")
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise too_slow from None
        return bytes(output), bytes(errors)

    def _kill(self) -> None:
        if (process := self._process) and process.returncode is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
