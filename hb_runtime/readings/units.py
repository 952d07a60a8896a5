"""From one unit to another.

Pint would do this, but it adds 8 MiB to an agent. A unit here is a size and the powers of its base quantities.
"""

import re
import unicodedata
from collections import Counter
from functools import lru_cache

_BASES = ("m", "g", "s", "A", "K", "mol", "bit", "lx", "dB", "dBm", "piece")
# Each is a factor and the units, further up, that it is a product of.
_DERIVED = {
    **{"min": "60 s", "h": "60 min", "d": "24 h", "week": "7 d", "Hz": "1 /s", "rpm": "1 /min"},
    **{"in": "0.0254 m", "ft": "12 in", "yd": "3 ft", "mi": "1760 yd", "nmi": "1852 m", "100km": "100 km"},
    **{"ha": "1e4 m2", "ac": "43560 ft2", "mph": "1 mi/h", "kn": "1 nmi/h"},
    **{"L": "1 dm3", "gal": "231 in3", "floz": "0.0078125 gal", "CCF": "100 ft3", "MCF": "1000 ft3"},
    **{"t": "1000 kg", "lb": "453.59237 g", "oz": "0.0625 lb", "st": "14 lb"},
    **{"J": "1 kg*m2/s2", "Nm": "1 J", "W": "1 J/s", "hp": "745.69987 W", "Wh": "1 W*h"},
    **{"cal": "4.184 J", "BTU": "1055.05585262 J", "thm": "1.054804e8 J"},
    **{"Pa": "1 J/m3", "bar": "1e5 Pa", "psi": "6894.75729 Pa", "atm": "101325 Pa"},
    **{"mmHg": "133.322387 Pa", "inHg": "25.4 mmHg", "inH2O": "249.088908 Pa"},
    **{"V": "1 W/A", "Ω": "1 V/A", "S": "1 A/V", "Ah": "1 A*h", "VA": "1 W", "var": "1 W", "VAh": "1 Wh"},
    **{"varh": "1 Wh", "lm": "1 lx*m2", "Bq": "1 /s", "Ci": "3.7e10 Bq", "Sv": "1 J/kg"},
    **{"%": "0.01 ", "ppm": "1e-6 ", "ppb": "1e-9 ", "B": "8 bit", "b": "1 bit", "bps": "1 bit/s", "dBA": "1 dB"},
    **{"°C": "1 K", "°F": "0.5555555555555556 K", "Beaufort": "1 m/s"},
}
_SPELT = {
    **{"watt": "W", "watthour": "Wh", "joule": "J", "volt": "V", "amp": "A", "ampere": "A", "ohm": "Ω"},
    **{"hertz": "Hz", "pascal": "Pa", "lux": "lx", "percent": "%", "%rh": "%", "byte": "B", "bit": "bit"},
    **{"litre": "L", "liter": "L", "metre": "m", "meter": "m", "mile": "mi", "gram": "g", "pound": "lb", "lbs": "lb"},
    **{"sec": "s", "second": "s", "minute": "min", "hr": "h", "hour": "h", "day": "d", "pcs": "piece"},
    **{"c": "°C", "celsius": "°C", "f": "°F", "fahrenheit": "°F", "kelvin": "K"},
    **{"kph": "km/h", "kmh": "km/h", "lpm": "L/min"},
}
_BY_FOLDED = {symbol.casefold(): symbol for symbol in reversed((*_BASES, *_DERIVED))} | _SPELT
_PREFIXES = {
    **{prefix: 1000.0**power for power, prefix in enumerate("pnμm_kMGTPEZY", -4) if power},
    **{f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTPEZY", 1)},
    **{"u": 1e-6, "c": 0.01, "d": 0.1, "h": 100.0, "K": 1e3},
    **{"micro": 1e-6, "milli": 1e-3, "centi": 0.01, "kilo": 1e3, "mega": 1e6, "giga": 1e9},
}
_ZEROS = {"°C": 273.15, "°F": 459.67 / 1.8}  # in kelvin
_DEGREES = re.compile(r"^(?:deg(?:rees?)?|[o\ufffd]|Â°)(?=[cf])", re.I)
# In g/mol, by Home Assistant's device class. It takes a gas at 20 °C and 1 atm, where a mole fills MOLAR_VOLUME m³.
_MOLAR_MASSES = {
    **{"carbon_monoxide": 28.01, "nitrogen_dioxide": 46.0055, "nitrogen_monoxide": 30.0061, "ozone": 48.0},
    **{"sulphur_dioxide": 64.066, "blood_glucose_concentration": 180.16},
}
MOLAR_VOLUME = 0.0240551

_Measure = tuple[float, dict[str, int]]  # a size, and the power of each base


def is_known(unit: str) -> bool:
    return bool(unit) and _measure(unit) is not None


def convert(value: float, unit: str, into: str, kind: str = "") -> float | None:
    """None if the two are not known to measure the same thing. `kind` is Home Assistant's device class, if any."""
    if unit == into:
        return value
    if kind == "duration":  # where a week is w
        unit, into = ("week" if each == "w" else each for each in (unit, into))
    source, target = _measure(unit), _measure(into)
    if not (source and target):
        return value if unit.casefold().removesuffix("s") == into.casefold().removesuffix("s") else None
    size = value * source[0]
    if unit == "Beaufort":
        size = 0.836 * abs(value) ** 1.5
    if kind in _MOLAR_MASSES:
        size *= _grams_in(source[1], _MOLAR_MASSES[kind]) / _grams_in(target[1], _MOLAR_MASSES[kind])
    elif kind == "energy_distance" and source[1] != target[1] and size:  # kWh/100km and km/kWh
        size = 1 / size
    elif source[1] != target[1]:
        return None
    if source[1] == {"K": 1} and kind != "temperature_delta":
        size += _ZEROS.get(_symbol(_tidied(unit)), 0.0) - _ZEROS.get(_symbol(_tidied(into)), 0.0)
    converted = round((abs(size) / 0.836) ** (2 / 3)) if into == "Beaufort" else size / target[0]
    return float(f"{converted:.12g}")  # so that 1.1 kW is 1100 and no hair more


def _grams_in(powers: dict[str, int], molar_mass: float) -> float:
    """The g/m³ in one base unit of a concentration, which is by mass, by moles, or a share of the air."""
    return 1.0 if "g" in powers else molar_mass if "mol" in powers else molar_mass / MOLAR_VOLUME


@lru_cache(maxsize=256)
def _measure(unit: str) -> _Measure | None:
    size, powers = 1.0, Counter[str]()
    for place, product in enumerate(_tidied(unit).split("/")):
        for factor in filter(None, re.split("[*·⋅]", "" if product == "1" else product)):
            name, power = (factor[:-1], int(factor[-1])) if factor[-1] in "23" else (factor, 1)
            if not (found := _prefixed(name)):
                return None
            power *= -1 if place else 1
            size *= found[0] ** power
            powers.update({base: each * power for base, each in found[1].items()})
    return (size, {base: power for base, power in powers.items() if power}) if 0 < size < 1e99 else None


def _prefixed(name: str) -> _Measure | None:
    """The case of m and M is kept, as it tells milli from mega."""
    name = (len(name) > 2 and _symbol(name)) or name  # Min is no million inches
    splits = [(1.0, name)] + [
        (size, name[len(prefix) :])
        for prefix, size in _PREFIXES.items()
        if (name.lower() if len(prefix) > 2 else name).startswith(prefix)
    ]
    exact = [(size, rest) for size, rest in splits if rest in _BASES or rest in _DERIVED]
    for size, symbol in exact or [(size, _symbol(rest)) for size, rest in splits]:
        if symbol in _BASES:
            return size, {symbol: 1}
        factor, _, product = _DERIVED[symbol].partition(" ") if symbol in _DERIVED else ("1", "", symbol)
        if symbol and (found := _measure(product)):
            return size * float(factor) * found[0], found[1]
    return None


def _symbol(name: str) -> str:
    """W for w and watts, or empty."""
    folded = name.casefold()
    return _BY_FOLDED.get(folded) or (_BY_FOLDED.get(folded.removesuffix("s"), "") if len(folded) > 3 else "")


def _tidied(unit: str) -> str:
    return _DEGREES.sub("°", re.sub(r"[ ^.()-]", "", unicodedata.normalize("NFKC", unit)))
