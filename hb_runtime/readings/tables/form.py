"""The flags that settle how a table is read, where the file leaves doubt."""

import codecs
from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, NamedTuple

import click

from hb_runtime.readings.quantities import Mark


class Form(NamedTuple):
    """Holds what the user has said of a table's form. What is None is taken from the file."""

    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    decimal: Mark | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    layout: Literal["wide", "long"] | None = None


AS_FOUND = Form()


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f'"{name}" is not an encoding; name one such as utf-8 or cp1251.') from None
    return codecs.lookup(name).name


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise ValueError('give one character, "tab" or "space".')
    return separator


_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "encoding": (_encoding, "NAME", "The file's, if not UTF-8, UTF-16 or Windows-1252."),
    "separator": (_separator, "CHAR", 'What stands between its cells, such as ";" or "tab".'),
    "header_line": (click.IntRange(1), "N", "The line that names its columns."),
    "decimal": (click.Choice([".", ","]), None, "Its decimal mark."),
    "date_order": (click.Choice(["day-first", "month-first"]), None, "How it means 02/03/2026."),
    "layout": (click.Choice(["wide", "long"]), None, "A column for each sensor, or a row for each reading."),
}


def form_options(*only: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags, or else all of them. It gets them as one argument, `form`."""
    names = only or Form._fields

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_form(**flags: Any) -> None:
            form = Form(**{name: flags.pop(name) for name in names})
            command(form=form, **flags)

        decorated: Callable[..., None] = with_form
        for name in reversed(names):
            kind, metavar, help = _OPTIONS[name]
            decorated = click.option(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=help)(decorated)
        return decorated

    return decorate
