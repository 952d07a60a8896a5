"""Users' own Python, named as `module:attribute` or `path/file.py:attribute`."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from types import ModuleType
from typing import Any


def find(reference: str, folder: Path) -> Callable[[], Callable[..., Any]]:
    """Check that the module is there without running any of it, and return what loads it. Raises ValueError."""
    where, _ = _split(reference)
    package = where.partition(".")[0]
    installed = not where.endswith(".py") and package and (package in sys.modules or importlib.util.find_spec(package))
    if not (installed or (path := _path(where, folder)).exists()):
        raise ValueError(f'cannot load "{reference}": there is no file {path}, and no such module is installed')
    return lambda: load(reference, folder)


def load(reference: str, folder: Path) -> Callable[..., Any]:
    """A file in `folder` wins over an installed module. The folder never joins `sys.path`. Raises ValueError."""
    where, attribute = _split(reference)
    path = _path(where, folder)
    try:
        module = (
            _from_file(path.resolve()) if where.endswith(".py") or path.exists() else importlib.import_module(where)
        )
        found: Callable[..., Any] = getattr(module, attribute)
    except Exception as error:
        raise ValueError(f'cannot load "{reference}": {type(error).__name__}: {error}') from error
    if not callable(found):
        raise ValueError(f'"{reference}" cannot be called; name a function or a class')
    return found


def anchored(reference: str, folder: Path) -> str:
    """The same reference in a form that holds from any folder."""
    where, _, attribute = reference.rpartition(":")
    return f"{path.resolve()}:{attribute}" if where and (path := _path(where, folder)).exists() else reference


def _split(reference: str) -> tuple[str, str]:
    where, _, attribute = reference.rpartition(":")
    if not where or not attribute:
        raise ValueError(f'"{reference}" should read "module:name"')
    return where, attribute


def _path(where: str, folder: Path) -> Path:
    return folder / (where if where.endswith(".py") else where.replace(".", "/") + ".py")


def _from_file(path: Path) -> ModuleType:
    name = f"{path.stem}_{blake2b(bytes(path), digest_size=4).hexdigest()}"  # shadows no installed module
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
