"""From one unit to another. QuantiPhy does the converting, and is imported only when a sensor changes its unit."""

import re
from functools import cache, lru_cache
from itertools import permutations

# Units of one quantity, with their sizes. QuantiPhy adds the SI prefixes and the temperatures.
_SIZES: tuple[dict[str, float], ...] = (
    {"W": 1, "hp": 745.69987},
    {"J": 1, "Wh": 3600, "cal": 4.184, "BTU": 1055.05585},
    {"Pa": 1, "hPa": 100, "bar": 1e5, "psi": 6894.75729, "atm": 101_325, "mmHg": 133.322387, "inHg": 3386.389},
    {"L": 1, "dL": 0.1, "hL": 100, "m3": 1000, "dm3": 1, "cm3": 0.001, "ft3": 28.3168466},
    {"m": 1, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
    {"g": 1, "t": 1e6, "lb": 453.59237, "oz": 28.349523125},
    {"s": 1, "min": 60, "h": 3600, "d": 86_400, "week": 604_800},
    {"B": 1, "b": 0.125, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40},
    {"%": 1, "ppm": 1e-4, "ppb": 1e-7},
    {"Hz": 60, "rpm": 1},
)
_OTHERS = ("V", "A", "VA", "var", "VAh", "varh", "Ah", "Ω", "S", "lx", "lm", "Nm", "Sv", "dB", "dBm", "°C", "°F", "K")
_SYMBOLS = (*_OTHERS, *(symbol for sizes in _SIZES for symbol in sizes))
_SPELT = {
    **{"watt": "W", "watthour": "Wh", "joule": "J", "volt": "V", "amp": "A", "ampere": "A", "ohm": "Ω"},
    **{"hertz": "Hz", "pascal": "Pa", "lux": "lx", "percent": "%", "%rh": "%", "byte": "B", "bit": "b"},
    **{"litre": "L", "liter": "L", "metre": "m", "meter": "m", "mile": "mi", "gram": "g", "pound": "lb", "lbs": "lb"},
    **{"sec": "s", "second": "s", "minute": "min", "hr": "h", "hour": "h", "day": "d"},
    **{"c": "°C", "celsius": "°C", "f": "°F", "fahrenheit": "°F", "kelvin": "K"},
    **{"mph": "mi/h", "kph": "km/h", "kmh": "km/h", "bps": "b/s", "lpm": "L/min"},
}
_BY_FOLDED = {symbol.casefold(): symbol for symbol in reversed(_SYMBOLS)} | _SPELT
_PREFIXES = {"kilo": "k", "mega": "M", "giga": "G", "milli": "m", "centi": "c", "micro": "u", "K": "k", "μ": "u"}
_PREFIXED = re.compile(r"((?i:kilo|mega|giga|milli|centi|micro)|[kKMGTmcuμn])(.+)")
_DEGREES = re.compile(r"^(?:deg(?:rees?)?|[o\ufffd]|Â°)(?=[cf])", re.I)


def is_known(unit: str) -> bool:
    return all(_symbol(part) for part in unit.split("/"))


def convert(value: float, unit: str, into: str) -> float | None:
    """None if the two are not known to measure the same thing."""
    if unit == into:
        return value
    line = _conversion(unit, into)
    return line and float(f"{value * line[0] + line[1]:.12g}")  # so that 1.1 kW is 1100 and no hair more


@lru_cache(maxsize=256)
def _conversion(unit: str, into: str) -> tuple[float, float] | None:
    """A factor and an offset. A rate such as m³/h is converted part by part."""
    source, target = _parts(unit), _parts(into)
    if len(source) != len(target):
        return None
    lines = [line for pair in zip(source, target, strict=True) if (line := _simple_conversion(*pair))]
    if len(lines) < len(source):
        return None
    factor, offset = lines[0]
    for divisor, _ in lines[1:]:
        factor, offset = factor / divisor, 0.0
    return factor, offset


def _simple_conversion(unit: str, into: str) -> tuple[float, float] | None:
    if unit == into:
        return 1.0, 0.0
    if not (_symbol(unit) and _symbol(into)):
        return None
    import quantiphy

    _teach_quantiphy()
    try:
        zero, one = (float(quantiphy.Quantity(value, units=unit).scale(into)) for value in (0.0, 1.0))
    except quantiphy.QuantiPhyError:
        return None
    return one - zero, zero


@cache
def _teach_quantiphy() -> None:
    from quantiphy import UnitConversion

    for sizes in _SIZES:
        for unit, other in permutations(sizes, 2):
            UnitConversion(unit, other, sizes[other] / sizes[unit])


def _parts(unit: str) -> list[str]:
    symbols = (_symbol(part) or part.strip().casefold().removesuffix("s") for part in unit.split("/"))
    return "/".join(symbols).split("/")


def _symbol(unit: str) -> str | None:
    """The usual symbol: kW for KW, kw and kilowatts. The case of m and M is kept, as it tells milli from mega."""
    unit = _DEGREES.sub("°", re.sub(r"[ ^·*.-]", "", unit))
    if found := _unprefixed(unit):
        return found
    if (split := _PREFIXED.fullmatch(unit)) and (found := _unprefixed(split[2])):
        return _PREFIXES.get(split[1].lower() if split[1][1:] else split[1], split[1]) + found
    return None


def _unprefixed(unit: str) -> str | None:
    if unit in _SYMBOLS:
        return unit
    folded = unit.casefold()
    if folded == "nm":  # nanometres
        return None
    return _BY_FOLDED.get(folded) or (_BY_FOLDED.get(folded.removesuffix("s")) if len(folded) > 3 else None)
