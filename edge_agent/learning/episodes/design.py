"""From rounds to the columns of a regression. Each column is scaled by how large its weight is expected to be."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edge_agent.learning.base import Feature
from hb_maths.model import Probs

from .examples import Example
from .tracks import MINUTE

QUIET = np.array([2, 10, 30, 90]) * MINUTE  # the lengths of silence that are told apart
OWN_QUIET = np.array([5, 30]) * MINUTE
HARMONICS = np.arange(1, 4)  # of a clock


class Sizes(NamedTuple):
    """The deviation of each kind of column's weight, in log odds, before any label."""

    bias: float = 2.0
    quiet: float = 0.8
    own_quiet: float = 0.6
    clock: float = 0.6
    missing: float = 1.5
    on: float = 1.2  # a switch's value, and its value in a silence
    last: float = 0.8  # it changed within half a minute of the last event
    near: float = 0.4  # within five minutes of it
    order: float = 1.6  # few sensors have changed since it did, and that is a while ago
    activity: float = 0.6
    level: float = 1.0
    trend: float = 0.35
    restlessness: float = 0.75


class Design:
    """Makes the columns: each level's, each switch's, each clock's, those of silence, and last the named `terms`."""

    def __init__(
        self,
        features: Sequence[Feature],
        scales: Mapping[str, tuple[float, float, float, float]],
        effects: Collection[str],
        terms: Sequence[str],
        sizes: Sizes,
        agents: int = 1,
    ) -> None:
        """All `agents` see the clock and the silence, so each must make less of them, and more of its own silence."""
        sizes = sizes._replace(clock=sizes.clock / agents**0.75, quiet=sizes.quiet / agents**0.75)
        self._own_quiet = sizes.own_quiet * (agents > 1)
        used = [(at, each) for at, each in enumerate(features) if each.name not in effects]
        self._clocks = [at for at, each in used if each.period]
        self._periods = np.array([each.period for _, each in used if each.period])
        self._levels = [at for at, each in used if each.name in scales and not each.period]
        self._switches = [at for at, each in used if each.name not in scales and not each.period]
        self._scales = np.reshape([scales[features[at].name] for at in self._levels], (-1, 4)).T
        self._scales[1:] = np.maximum(self._scales[1:], 1e-9 + 1e-5 * abs(self._scales[0]))
        self._sizes, self.terms, self.levels = sizes, terms, len(self._levels)

    def columns(self, rounds: Sequence[Example]) -> Probs:
        sizes, count = self._sizes, len(rounds)
        entries, quiet = np.array([each.entries for each in rounds], float), np.array([[each.quiet] for each in rounds])
        silent = -np.expm1(-quiet / (5 * MINUTE))
        parts = []
        if self._levels:
            (value, _, trend, restlessness), (mean, spread, trend_spread, step) = (
                entries[:, self._levels].transpose(2, 0, 1),
                self._scales,
            )
            parts += [sizes.level * np.arcsinh((value - mean) / spread).clip(-4, 4)]
            parts += [sizes.trend * np.arcsinh(trend / trend_spread).clip(-4, 4)]
            parts += [sizes.restlessness * (np.arcsinh(restlessness / step).clip(0, 4) - np.arcsinh(1))]
        if self._switches:
            on, age, later, activity = entries[:, self._switches].transpose(2, 0, 1)
            age = np.where(np.isnan(on), np.nan, age)
            lead = np.maximum(age - quiet, 0)
            parts += [sizes.on * on, sizes.on * on * silent, sizes.activity * np.sqrt(abs(activity))]
            parts += [sizes.last * np.exp(-lead / 30), sizes.near * np.exp(-lead / (5 * MINUTE))]
            parts += [sizes.order * 0.5 ** abs(later) * -np.expm1(-age / (10 * MINUTE))]
            parts += [self._own_quiet * -np.expm1(-np.fmin.reduce(age, axis=1, keepdims=True) / OWN_QUIET)]
        if self._clocks:
            angles = (2 * np.pi * entries[:, self._clocks, 0] / self._periods)[:, :, None] * HARMONICS
            waves = sizes.clock * (np.hstack([np.cos(angles), np.sin(angles)]) / np.sqrt(HARMONICS)).reshape(count, -1)
            parts += [waves, waves * silent]
        lacks_value, lacks_age = np.isnan(entries[:, self._levels + self._switches, :2]).transpose(2, 0, 1)
        parts += [sizes.missing * (lacks_value & ~lacks_age)]
        parts += [sizes.quiet * -np.expm1(-quiet / QUIET), np.full((count, 1), sizes.bias)]
        parts += [np.array([[each.terms.get(name, 0.0) for name in self.terms] for each in rounds]).reshape(count, -1)]
        columns = np.hstack(parts)
        columns[np.isnan(columns)] = 0
        return columns
