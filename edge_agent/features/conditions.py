"""The condition in `since = "> 10"`."""

import operator
import re
from collections.abc import Callable
from typing import Any, Self

from hb_runtime.readings.payloads import as_value

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
}
_FORM = re.compile(rf"\s*({'|'.join(_COMPARISONS)})?+\s*+['\"]?([^<>=!'\"]+)['\"]?\s*")


class Condition(str):
    """Tests a value against a comparison such as "> 10". As text, it is what the config says."""

    _compare: Callable[[Any, Any], bool]
    _target: float | str

    @classmethod
    def parse(cls, text: object) -> Self:
        if isinstance(text, str | int | float) and (form := _FORM.fullmatch(str(text))):
            sign, target = form[1] or "==", as_value(form[2])
            if isinstance(target, float) or (target is not None and sign in ("==", "=", "!=")):
                condition = cls(text)
                condition._compare, condition._target = _COMPARISONS[sign], target
                return condition
        raise ValueError(f'{text!r} is not a condition; write one such as "> 10", "== on" or "!= idle"')

    def holds(self, value: float | str | None) -> bool:
        if value is None:
            return False
        if isinstance(value, str) != isinstance(self._target, str):
            return self._compare is operator.ne
        return self._compare(value, self._target)
