"""Errors that a user is meant to read."""

import pkgutil
from typing import Any

import click


class Failure(click.ClickException):
    """Ends a command with one line that names the thing, the cause and the way out."""


class BadInput(Failure):
    """Ends a command because of a mistake in a config, a flag or a file."""

    exit_code = 2


def how_to_install(extra: str) -> str:
    """The package is on no index, so its name alone does not install it."""
    return f"run pip install '.[{extra}]' in a clone, or pip install 'hedged-bandits[{extra}] @ git+URL' with its URL"


def require(name: str, extra: str) -> Any:
    """Import a `module:` or a `module:attribute` that needs one of the package's extras. Raises ValueError."""
    try:
        return pkgutil.resolve_name(name)
    except ImportError as error:
        raise ValueError(f"needs the extra {extra}; {how_to_install(extra)}") from error
