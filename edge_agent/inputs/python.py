"""What a function of the user's returns."""

from collections.abc import Hashable, Sequence
from pathlib import Path

from hb_runtime import plugins
from hb_runtime.config_file import inside
from hb_runtime.environment import Environment

from .polled import PolledInput, PolledOptions


class PythonOptions(PolledOptions, kw_only=True, frozen=True):
    """Holds the keys of a `python` sensor."""

    python: str

    @property
    def source(self) -> Hashable:
        return self.python

    def check(self, folder: Path) -> None:
        super().check(folder)
        with inside("python"):
            plugins.find(self.python, folder)


class PythonInput(PolledInput[PythonOptions]):
    """Calls a user's function, once for all the sensors that take a field from it."""

    OPTIONS = PythonOptions

    def __init__(self, options: PythonOptions, folder: Path, env: Environment) -> None:
        super().__init__(options, folder, env)
        self._function = plugins.load(options.python, folder)

    def read(self, wanted: Sequence[PythonOptions]) -> object:
        return self._function()
