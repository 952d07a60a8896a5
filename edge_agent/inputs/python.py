"""What a function of the user's returns."""

import json
from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hb_runtime import plugins
from hb_runtime.config_file import inside
from hb_runtime.environment import Environment

from .polled import PolledInput, PolledOptions


class PythonOptions(PolledOptions, kw_only=True, frozen=True):
    """Holds the keys of a `python` sensor."""

    python: str
    args: list[Any] | dict[str, Any] | None = None  # by position or by name

    @property
    def source(self) -> Hashable:
        return self.python, json.dumps(self.args, sort_keys=True, default=str)

    def check(self, folder: Path) -> None:
        super().check(folder)
        with inside("python"):
            plugins.find(self.python, folder)


class PythonInput(PolledInput[PythonOptions]):
    """Calls a user's function, once for all the sensors that give it the same arguments."""

    OPTIONS = PythonOptions

    def __init__(self, options: PythonOptions, folder: Path, env: Environment) -> None:
        super().__init__(options, folder, env)
        function, args = plugins.load(options.python, folder), options.args or []
        self._function = partial(function, **args) if isinstance(args, dict) else partial(function, *args)

    def read(self, wanted: Sequence[PythonOptions]) -> object:
        return self._function()
