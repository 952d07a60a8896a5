"""Child processes with a temporary folder, none of which outlives its parent."""

import ctypes
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

from hb_runtime.errors import Failure

STOP_WAIT = 5.0  # seconds between asking a process to stop and killing it
_PR_SET_PDEATHSIG = 1


def exit_on_signals() -> None:
    """Let SIGTERM and a closed terminal unwind the stack, as Ctrl-C does."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _frame: sys.exit(128 + number))


class Processes:
    """Starts the programs as child processes in a temporary folder, and ends them."""

    def __init__(self) -> None:
        self._folder = TemporaryDirectory(prefix="hb-")
        self.folder = Path(self._folder.name)
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, name: str, command: Sequence[str | Path]) -> None:
        with (self.folder / f"{name}.log").open("wb") as log:
            self._children[name] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the parent, which stops them in order
                preexec_fn=_die_with_parent if sys.platform == "linux" else None,
            )

    def run(self, package: str, name: str, config: Mapping[str, object]) -> None:
        """Start `aggregator` or `edge_agent` on a config."""
        path = self.folder / f"{name}.toml"
        path.write_text(tomlkit.dumps(config), "utf-8")
        self.start(name, [sys.executable, "-P", "-m", package, "run", path])

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text("utf-8", errors="replace")

    def check(self) -> None:
        for name, child in self._children.items():
            if child.poll() is not None:
                last = self.log(name).strip().rpartition("\n")[2]
                raise Failure(f"the process {name} ended with exit {child.returncode}: {last}")

    def close(self) -> None:
        self.stop()
        self._folder.cleanup()

    def stop(self) -> None:
        try:
            for child in self._children.values():
                child.terminate()
            for child in self._children.values():
                child.wait(STOP_WAIT)
        except subprocess.TimeoutExpired:
            pass
        finally:
            for child in self._children.values():
                child.kill()
                child.wait()


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
