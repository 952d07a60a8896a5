"""What the timeline shows: its window, its rows, and the round or the stretch that the viewer has picked."""

import math
import sqlite3
import time
from dataclasses import dataclass

from starlette.requests import Request

from aggregator.core.records import Round
from aggregator.queries import spans, timeline
from aggregator.queries.status import AgentStatus
from aggregator.queries.stored import round_numbered

from .charts import blocks
from .requests import number_in
from .teaching import Context, about_round, span_in

SPANS = {"5m": 300, "1h": 3600, "6h": 21_600, "1d": 86_400, "7d": 604_800, "30d": 2_592_000}  # seconds
AGENT_ROWS = 32


@dataclass(frozen=True)
class Window:
    """The period that a timeline shows. Its slices keep their edges as it moves, so that the past does not flicker."""

    span: str
    end: float
    is_live: bool  # it ends now, and moves on

    @classmethod
    def until(cls, end: float, span: str, now: float) -> "Window":
        step = SPANS[span] / timeline.SLICES
        return cls(span, (min(end, now) // step + 1) * step, end >= now)

    @property
    def start(self) -> float:
        return self.end - SPANS[self.span]

    def place(self, wall: float) -> float:
        """As a percentage of its width, and never outside it."""
        return round(min(100, max(0, 100 * (wall - self.start) / SPANS[self.span])), 3)


def timeline_of(
    db: sqlite3.Connection, request: Request, every: float | None, agents: dict[str, AgentStatus]
) -> Context | None:
    if (extent := timeline.extent(db)) is None:
        return None
    now, span = time.time(), request.query_params.get("span", "")
    if span not in SPANS:
        wanted = max(min(now - extent[0], SPANS["1d"]), now - extent[1])
        span = next((name for name, seconds in SPANS.items() if seconds >= wanted), "30d")
    window = Window.until(number_in(request, "end", math.ceil(now)), span, now)
    marked, picked = span_in(db, request, "marked"), _picked(db, request)
    if picked and not window.start <= picked.wall <= window.end:
        window = Window.until(picked.wall + SPANS[span] / 2, span, now)
    focus = (marked.start + marked.end) / 2 if marked else picked.wall if picked else None
    return _rows(db, window, every or 0, agents) | {
        "window": window,
        "moves": _moves(window, focus, extent[0], now),
        "marked": marked,
        "picked": picked and _about(db, picked, window),
    }


def _about(db: sqlite3.Connection, picked: Round, window: Window) -> Context:
    first, last = timeline.stretch_around(db, picked, window.start, window.end)
    return about_round(db, picked) | {"stretch": (first, last, spans.contents(db, first, last))}


def _picked(db: sqlite3.Connection, request: Request) -> Round | None:
    if at := number_in(request, "at", 0):
        return timeline.kept_near(db, at) or timeline.round_near(db, at)
    return round_numbered(db, number_in(request, "round", 0))


def _moves(window: Window, focus: float | None, first: float, now: float) -> dict[str, str]:
    """The query of each link that zooms or pans. Zooming keeps what is picked in the middle."""

    def query(span: str, end: float) -> str:
        return f"?span={span}&end={'' if end >= now else max(1, int(end))}"

    if focus is None or not window.start <= focus <= window.end:
        focus = now if window.is_live else (window.start + window.end) / 2
    moves = {span: query(span, focus + seconds / 2) for span, seconds in SPANS.items()}
    at, half = list(SPANS).index(window.span), SPANS[window.span] / 2
    zooms = list(moves.values())
    moves |= {"in": zooms[at - 1] if at else "", "out": zooms[at + 1] if zooms[at + 1 :] else ""}
    moves["stay"] = query(window.span, now if window.is_live else window.end - 1)
    for name, end, possible in (
        ("earlier", window.end - half - 1, first < window.start),
        ("later", window.end + half - 1, not window.is_live),
        ("now", now, not window.is_live),
    ):
        moves[name] = f"{query(window.span, end)}&at=&round=" if possible else ""
    return moves


def _rows(db: sqlite3.Connection, window: Window, every: float, agents: dict[str, AgentStatus]) -> Context:
    step = SPANS[window.span] / timeline.SLICES
    slices, reach = timeline.slices(db, window.start, step, len(agents)), math.ceil(every / step) * (every > step / 2)
    heaviest = sorted(agents, key=lambda name: -agents[name].weight)[:AGENT_ROWS]

    def row(shares: list[timeline.Shares]) -> Context:
        return {"blocks": list(blocks(shares, reach)), "total": sum(shares, timeline.Shares())}

    return {
        "decisions": row([each.decisions for each in slices]),
        "agents": {name: row([each.votes[name] for each in slices]) for name in sorted(heaviest)},
        "labels": [(100 * (at + 0.5) / len(slices), *each.label) for at, each in enumerate(slices) if each.label],
    }
