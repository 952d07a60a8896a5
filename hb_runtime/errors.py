"""Errors that a user is meant to read."""

import click


class Failure(click.ClickException):
    """Ends a command with one line that names the thing, the cause and the way out."""


class BadInput(Failure):
    """Ends a command because of a mistake in a config, a flag or a file."""

    exit_code = 2


def how_to_install(extra: str) -> str:
    """The package is on no index, so its name alone does not install it."""
    return f"run pip install '.[{extra}]' in a clone, or pip install 'hedged-bandits[{extra}] @ git+URL' with its URL"
