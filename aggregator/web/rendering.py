"""Templates. Everything that goes into one is escaped."""

import json
from functools import partial
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined, loaders
from markupsafe import Markup, escape

from aggregator.core.records import Round
from hb_maths.shares import in_whole_percents
from protocol.public import timestamp


def environment(*packages: str) -> Environment:
    """With the templates of these packages, which may use the page's own."""
    loader = loaders.ChoiceLoader([PackageLoader(package) for package in (*packages, __package__)])
    made = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters.update(percent=percent, counted=counted, prose=prose, timestamp=timestamp, segment=segment)
    made.filters.update(rounded_weights=rounded_weights, sentence=sentence)
    made.filters["quoted"] = partial(json.dumps, ensure_ascii=False)
    return made


def percent(share: float, digits: int = 0) -> str:
    return f"{100 * share:.{digits}f}\N{NO-BREAK SPACE}%"


def rounded_weights(round: Round) -> dict[str, float]:
    return in_whole_percents({agent: vote.weight for agent, vote in round.detail.votes.items()})


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def prose(text: str) -> Markup:
    """What stands between backticks is set as a name."""
    parts = map(escape, text.split("`"))
    return Markup().join(Markup("<code>%s</code>") % part if at % 2 else part for at, part in enumerate(parts))


def segment(name: str) -> str:
    """Home Assistant's Supervisor ends a path at a ?, even a quoted one. So + stands for it, which no name has."""
    return quote(name, safe="").replace("%3F", "+")
