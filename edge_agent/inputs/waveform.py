"""What a vibration or a sound is like, from an array of its samples."""

import math
from itertools import pairwise
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from hb_runtime.config_file import SettingError

from .selection import NoValue

FEWEST, MOST = 8, 2**20  # samples
EDGES = (0, 1 / 16, 1 / 8, 1 / 4, 1 / 2)  # of the default bands, as shares of the rate
SHAPE = ("rms", "peak", "crest", "kurtosis")


class Waveform(Struct, frozen=True, forbid_unknown_fields=True):
    """Holds a sensor's `waveform`, and names its measures."""

    rate: Annotated[float, Meta(gt=0, le=1e12)] | None = None  # samples a second
    bands: tuple[tuple[float, float], ...] | None = None  # Hz

    @property
    def measures(self) -> list[str]:
        return [*SHAPE, *self._bands()]

    def check(self) -> None:
        if self.bands and not self.rate:
            raise SettingError("bands", "needs to know the samples in a second; add rate, such as 3200")
        for low, high in self.bands or ():
            if not 0 <= low < high <= (top := (self.rate or 0) / 2):
                raise SettingError("bands", f"[{low:g}, {high:g}] must rise, within 0 and half the rate, {top:g}")

    def _bands(self) -> dict[str, tuple[float, float]]:
        bands = self.bands
        if bands is None:
            bands = tuple(pairwise(self.rate * edge for edge in EDGES)) if self.rate else ()
        return {f"band_{low:g}_{high:g}": (low, high) for low, high in bands}


class Measure(Waveform, frozen=True):
    """Computes one measure of a waveform.

    With x the samples less their mean: rms = sqrt(mean(x²)), peak = max |x|, crest = peak / rms, and
    kurtosis = mean(x⁴) / rms⁴, which is 3 for Gaussian noise. A band's energy is the part of mean(x²) at frequencies
    from its low edge up to its high one, by a periodogram with a Hann window.
    """

    name: str = "rms"
    scale: float = 1.0  # of the samples

    def of(self, raw: object) -> float | None:
        """None where it is not defined, as for the crest factor of silence. Raises NoValue for what is no array."""
        with np.errstate(all="ignore"):
            x = _samples(raw) * self.scale
            x = x - x.mean() if np.ptp(x) else np.zeros_like(x)  # rounding would give a constant a shape
            power = np.mean(x * x)
            if self.name == "rms":
                value = np.sqrt(power)
            elif self.name == "peak":
                value = np.abs(x).max()
            elif self.name == "crest":
                value = np.abs(x).max() / np.sqrt(power)
            elif self.name == "kurtosis":
                value = np.mean((x * x / power) ** 2)
            else:
                value = self._energy(x, *self._bands()[self.name])
        return float(value) if math.isfinite(value) else None

    def _energy(self, x: NDArray[np.float64], low: float, high: float) -> float:
        assert self.rate
        window = np.hanning(len(x) + 1)[:-1]
        power = np.abs(np.fft.rfft(x * window)) ** 2 / (len(x) * np.sum(window**2))
        power[1 : (len(x) + 1) // 2] *= 2  # for the negative frequencies
        hertz = np.arange(len(power)) * self.rate / len(x)
        inside = (hertz >= low) & ((hertz < high) | (high == self.rate / 2))
        if not inside.any():
            raise NoValue(f"{len(x)} samples are too few for the band {low:g} to {high:g} Hz; send more or widen it")
        return float(power[inside].sum())


def _samples(raw: object) -> NDArray[np.float64]:
    try:
        x = np.asarray(raw, np.float64)
    except (TypeError, ValueError, OverflowError):
        x = np.empty(())
    if x.ndim != 1:
        raise NoValue("a waveform is one list of numbers, which this is not; name that list with field")
    if not FEWEST <= len(x) <= MOST:
        raise NoValue(f"a waveform has {FEWEST} to {MOST} samples, and this has {len(x)}")
    return x
