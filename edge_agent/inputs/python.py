"""What a function of the user's returns."""

from functools import partial
from pathlib import Path
from typing import Any

from hb_runtime import plugins
from hb_runtime.config_file import inside

from .polled import PolledInput, PolledOptions


class PythonOptions(PolledOptions, kw_only=True, frozen=True):
    """Holds the keys of a `python` sensor."""

    SOURCE = ("python", "args")
    python: str
    args: list[Any] | dict[str, Any] | None = None  # by position or by name

    def check(self, folder: Path) -> None:
        super().check(folder)
        with inside("python"):
            plugins.find(self.python, folder)


class PythonInput(PolledInput[PythonOptions]):
    """Calls a user's function, once for all the sensors that give it the same arguments."""

    def __post_init__(self) -> None:
        super().__post_init__()
        function, args = plugins.load(self._options.python, self._folder), self._options.args or []
        self._function = partial(function, **args) if isinstance(args, dict) else partial(function, *args)

    def read(self) -> object:
        return self._function()
