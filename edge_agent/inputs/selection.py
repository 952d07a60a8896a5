"""Where in a payload a sensor's value is: the keys `field`, `query` and `pattern`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from hb_runtime.config_file import SettingError
from hb_runtime.readings.payloads import ABSENT, as_value, fields, pick, unpacked
from protocol.documents import Payload, parse

if TYPE_CHECKING:
    from jmespath.parser import ParsedResult

FIELDS_SHOWN = 30  # in a message about a payload that lacks the wanted one


class NoValue(Exception):
    """Says why a read or a message gave nothing. The text may quote the device, so it stays on this machine."""


class Absent(NoValue):
    """Says that a sound message does not hold the wanted value, as a partial update does not."""


class Selection(NamedTuple):
    """Finds one sensor's part of a payload: first its `field`, in that its `query`, and in that its `pattern`."""

    field: str | None
    query: str | None
    pattern: str | None

    def check(self) -> None:
        if self.field == "":
            raise SettingError("field", "is empty; name a field, or leave the key out for a plain value")
        try:
            re.compile(self.pattern or "")
        except (re.error, OverflowError) as error:
            raise SettingError("pattern", f"{error}; write a regular expression, such as 'temp=([0-9.]+)'") from error
        try:
            if self.query is not None:
                _compiled(self.query)
        except (ValueError, RecursionError) as error:
            problem = str(error).partition("\n")[0].rstrip(":.")
            raise SettingError(
                "query", f"{problem}; write JMESPath, such as \"values[?id=='amps'].v | [0]\""
            ) from error

    def find(self, source: object) -> object:
        """`source` is a Payload or a document. None means that the device has no value. Raises NoValue."""
        try:
            if self.pattern is not None and isinstance(source, Payload):
                return self._find_in_text(source)
            return self._search(self._narrow(source.document if isinstance(source, Payload) else source))
        except ValueError as error:
            raise NoValue(str(error)) from error

    def _find_in_text(self, payload: Payload) -> object:
        """The pattern may also cut the JSON that holds the field out of other text."""
        if self.field is not None or self.query is not None:
            try:
                return self._search(self._narrow(payload.document))
            except (NoValue, ValueError):
                with suppress(NoValue, ValueError):
                    return self._narrow(parse(str(self._search(payload.text) or "").encode()))
                raise
        found = self._search(payload.text)
        return None if found is None else parse(str(found).encode())

    def _narrow(self, document: object) -> object:
        found = pick(document, self.field)
        if self.query is not None and found is not ABSENT and found is not None:
            found = _run_query(self.query, unpacked(found))
        if found is not ABSENT:
            return found
        if _says_missing(document):
            return None
        problem = "the query finds nothing" if self.query else f'there is no field "{self.field}"'
        kind = Absent if isinstance(document, Mapping | list | tuple) else NoValue
        raise kind(f"{problem}; {contents(document)}")

    def _search(self, value: object) -> object:
        if self.pattern is None or not isinstance(value, str | int | float):
            return value
        if found := re.search(self.pattern, str(value), re.M):
            return found[1 if found.re.groups else 0] or ""
        if _says_missing(value):
            return None
        raise Absent(f"the pattern is not in {value!r:.80}")


def contents(document: object) -> str:
    """What a payload does hold, for someone looking for the right field."""
    if names := list(islice(fields(document), FIELDS_SHOWN + 1)):
        listed = ", ".join(name[:80] if name.isprintable() else repr(name[:80]) for name in names[:FIELDS_SHOWN])
        return f"the fields are {listed}{', ...' if len(names) > FIELDS_SHOWN else ''}"
    return f"the whole payload is {document!r:.60}"


def _says_missing(document: object) -> bool:
    """Such as "unavailable" in place of the JSON. Long text is no value either, but says no such thing."""
    return isinstance(document, str) and len(document) < 20 and as_value(document) is None


@cache
def _compiled(query: str) -> "ParsedResult":
    import jmespath

    return jmespath.compile(query)


def _run_query(query: str, document: object) -> object:
    """JMESPath gives null both for a null and for nothing, so a second run with the nulls spelt out tells which."""
    try:
        found = _compiled(query).search(document)
    except (ValueError, TypeError) as error:
        raise NoValue(f"the query fails: {error!s:.200}") from None
    if found is None or found == []:
        with suppress(ValueError, TypeError):
            if _compiled(query).search(_nulls_spelt(document)) in ("null", ["null"]):
                return None
        return ABSENT
    return found[0] if isinstance(found, list) and len(found) == 1 else found


def _nulls_spelt(document: object) -> object:
    if isinstance(document, dict):
        return {name: _nulls_spelt(inner) for name, inner in document.items()}
    if isinstance(document, list):
        return [_nulls_spelt(inner) for inner in document]
    return "null" if document is None else document
