"""TOML files into typed settings, with errors that name the file, the key and the way out."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin
from urllib.parse import SplitResult, urlsplit

import msgspec

from protocol import limits
from protocol.documents import deeper_than

from .errors import BadInput
from .readings.text import decode

T = TypeVar("T")

_TOML_WORDS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list in brackets",
    "object": "a table",
}


class SettingError(ValueError):
    """Reports a mistake at a dotted key. `inside` adds the rest of the key, and `in_file` the file."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}" if key else problem)
        self.key, self.problem = key, problem


@contextmanager
def inside(key: str) -> Iterator[None]:
    """Blame `key` for any ValueError."""
    try:
        yield
    except SettingError as error:
        raise SettingError(".".join(filter(None, (key, error.key))), error.problem) from error
    except ValueError as error:
        raise SettingError(key, str(error)) from error


@contextmanager
def in_file(source: Path | str) -> Iterator[None]:
    """Blame a file or a flag for any ValueError."""
    try:
        yield
    except ValueError as error:
        raise BadInput(f"{source}: {error}") from error


def read(path: Path, if_missing: str = "check the path") -> dict[str, Any]:
    return read_with_text(path, if_missing)[0]


def read_with_text(path: Path, if_missing: str = "check the path") -> tuple[dict[str, Any], str]:
    """The file's table, and the valid TOML that it was read from. Raises BadInput."""
    try:
        data = path.read_bytes()
    except OSError as error:
        way_out = if_missing if isinstance(error, FileNotFoundError) else "check the path and its owner"
        raise BadInput(f"{path}: {error.strerror}; {way_out}") from error
    with in_file(path):
        text = data.decode() if data.isascii() else decode(data)[0]  # the library would take 3 MiB for good
        try:
            table, text = _parsed(text)
            too_deep = deeper_than(table, limits.NESTING)
        except RecursionError:
            too_deep = True
        if too_deep:
            raise ValueError(f"it is nested over {limits.NESTING} levels deep; look for brackets that are left open")
    return table, text


def _parsed(text: str) -> tuple[dict[str, Any], str]:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text), text
    try:  # as old editors save it, or as it comes from a web page
        text = re.sub(r"\r\n?", "\n", text).replace("\xa0", " ")
        return tomllib.loads(text), text
    except tomllib.TOMLDecodeError as error:
        hint = "put Windows paths in single quotes" if "\\" in str(error) or "hex" in str(error) else "mend that line"
        if re.search(r"[=\[,]\s*[\u2018-\u201e]", text):
            hint = 'use straight quotes: "'
        raise ValueError(f"not valid TOML: {error}; {hint}") from error


def convert(table: object, kind: type[T]) -> T:
    """Check a table against a struct. A field of another class is made by that class's `parse`."""
    try:
        return msgspec.convert(table, kind, dec_hook=lambda custom, value: custom.parse(value))
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$")
        key = where.rstrip("`").replace("[...]", "").lstrip(".")
        raise SettingError(key, _explain(problem, _type_at(kind, key))) from error


def suggest(word: str, known: Iterable[str]) -> str:
    """The way out of a misspelt word."""
    import difflib

    choices = list(known)
    if close := difflib.get_close_matches(word, choices, n=1):
        return f'did you mean "{close[0]}"?'
    return "choose from " + ", ".join(f'"{choice}"' for choice in choices)


def split_url(text: str, *schemes: str) -> SplitResult | None:
    """None unless it has one of these schemes, a host, no login, and a valid port if any."""
    with suppress(ValueError):
        url = urlsplit(text.strip())
        if url.scheme in schemes and (url.hostname or "").encode("idna") and url.port != 0 and "@" not in url.netloc:
            return url
    return None


def _explain(problem: str, kind: Any) -> str:
    if match := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.S):
        if homes := [name for name, inner in _fields(kind).items() if match[1] in _fields(inner)]:
            return f'"{match[1]}" belongs in the sub-table "{homes[0]}"; write {homes[0]}.{match[1]}'
        return f'unknown key "{match[1]}"; {suggest(match[1], _fields(kind))}'
    if match := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return f'the key "{match[1]}" is missing; add it'
    if match := re.fullmatch(r"Invalid enum value '?(.*?)'?", problem, re.S):
        return f'unknown choice "{match[1]}"; {suggest(match[1], _choices(kind))}'
    if problem.startswith("Expected"):
        return re.sub(r"`(.*?)`", _in_toml_words, problem.replace("Expected", "expected"))
    return problem


def _choices(kind: Any) -> list[str]:
    if get_origin(kind) is Literal:
        return [str(choice) for choice in get_args(kind)]
    return [choice for part in get_args(kind) for choice in _choices(part)]


def _in_toml_words(match: re.Match[str]) -> str:
    return " or ".join(_TOML_WORDS.get(word, word) for word in match[1].split(" | ") if word != "null")


def _type_at(kind: Any, key: str) -> Any:
    for name in filter(None, key.split(".")):
        kind = _fields(kind).get(name.partition("[")[0])
    return kind


def _fields(kind: Any) -> dict[str, Any]:
    for option in (kind, *get_args(kind)):
        if get_origin(option) is None and isinstance(option, type) and issubclass(option, msgspec.Struct):
            return {field.encode_name: field.type for field in msgspec.structs.fields(option)}
    return {}
