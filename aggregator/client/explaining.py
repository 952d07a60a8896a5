"""Why a decision fell as it did, and which sensors matter. The votes are in the store; of sensors, only agents know."""

from collections.abc import Callable, Mapping

from msgspec import Struct, field

from aggregator import queries
from aggregator.config import Config
from aggregator.core.records import Round
from aggregator.core.settings import TaskSettings
from aggregator.queries import influence
from hb_runtime.environment import draw_id
from protocol.messages import Explain, Explanation

from .asking import ASKED, Ask, ask_agents, over_broker

NAMED = 0.25  # of the largest share; an agent or a sensor with less is not said to have driven a decision
_OVERRULED = {
    "hedge": "this fuser draws one agent's vote by weight",
    "episodes": "the rounds before outweigh the votes",
}


class Part(Struct):
    """One agent's part in a decision, or in the decisions on the whole."""

    share: float  # negative if it voted against the decision
    sensors: dict[str, float] = {}  # each one's share of the agent's part, the largest first
    class_: str | None = field(default=None, name="class")  # what they speak for
    note: str | None = None
    of_whole: dict[str, float] = {}  # each sensor's share of the whole decision

    @property
    def named(self) -> dict[str, float]:
        """The sensors that drove it, with their shares of the whole."""
        return _leading(self.of_whole)


class Why(Struct):
    """What drove one decision."""

    round: int
    class_: str | None = field(name="class")
    remarks: list[str]  # where the votes alone do not explain what was published
    agents: dict[str, Part]  # those that drove it or stood against it, the largest share first


def why(config: Config, task: str, round: Round, ask: Ask = over_broker) -> Why:
    with queries.reading(config, task) as db:
        shares, detail = _leading(influence.pushes(db, round)), round.detail

    def request(agent: str, nonce: int) -> Explain:
        probs = detail.votes[agent].probs
        said = round.decision if agent == detail.by else detail.classes[probs.index(max(probs))]
        return Explain(nonce, round.number, round.run, said)

    seen = {agent: part for agent, share in shares.items() if (part := _from_baseline(round, agent, share))}
    parts = seen | _parts(config, task, {name: shares[name] for name in shares if name not in seen}, request, ask)
    return Why(round.number, round.decision, remarks(round, config.tasks[task]), parts)


def what_matters(config: Config, task: str, ask: Ask = over_broker) -> dict[str, Part]:
    """By agent. It is empty until two classes have been decided, and for a machine, where any sensor may be the one."""
    if config.tasks[task].has_alarm:
        return {}
    agents = queries.status_of(config, task).agents
    with queries.reading(config, task) as db:
        shares = {agent: share for agent, share in influence.overall(db, len(agents)).items() if agent in agents}
    return _parts(config, task, shares, lambda _agent, nonce: Explain(nonce), ask)


def remarks(round: Round, settings: TaskSettings) -> list[str]:
    """Sentences on what else than the votes made the decision or the state."""
    detail, found = round.detail, []
    if round.decision is None:
        return []
    support = influence.support(round)
    favoured, reason = max(support, key=support.__getitem__), detail.reason
    if support[favoured] > support[round.decision] + 1e-9:
        found.append(f'The votes favoured "{favoured}".')
        reason = reason or _OVERRULED.get(settings.fuser, "the fuser chose otherwise")
    if reason and detail.code == "untaught":
        found.append(f"{reason.capitalize()}.")
    elif reason:
        found.append(f'It decided "{round.decision}": {reason}.')
    if detail.state is not None:
        unsure = round.confidence < settings.output.min_confidence
        cause = "the decision was less sure than min_confidence" if unsure else "a change must first last for the hold"
        found.append(f'The state was "{detail.state}", as {cause}.')
    return found


def _from_baseline(decided: Round, agent: str, share: float) -> Part | None:
    """A machine is judged over hours and not by one reading, and its agent's vote has named the sensor already."""
    if (seen := decided.detail.votes[agent].condition) is None:
        return None
    part = Part(round(share, 2), note="no sensor stood out from its baseline")
    if seen.sensor:
        part.sensors, part.of_whole = {seen.sensor: 1.0}, {seen.sensor: abs(part.share)}
        part.note = f"{seen.sensor} was {seen.direction or 'off'}, {seen.distance:g} deviations from its baseline"
    return part


def _leading(shares: Mapping[str, float]) -> dict[str, float]:
    least = NAMED * max(map(abs, shares.values()), default=0)
    return {name: share for name, share in shares.items() if abs(share) > least}


def _parts(
    config: Config, task: str, shares: Mapping[str, float], request: Callable[[str, int], Explain], ask: Ask
) -> dict[str, Part]:
    agents, nonce = queries.status_of(config, task).agents, draw_id()
    parts = {agent: Part(round(shares[agent], 2)) for agent in sorted(shares, key=lambda name: -abs(shares[name]))}
    requests: dict[str, Explain] = {}
    for agent, part in parts.items():
        if not (agent in agents and agents[agent].online):
            part.note = "it is offline, and only it knows its sensors"
        elif len(requests) >= ASKED:
            part.note = f"only {ASKED} agents are asked"
        else:
            requests[agent] = request(agent, nonce)
    for agent, reply in ask_agents(config, task, requests, Explanation, ask).items():
        part = parts[agent]
        part.sensors, part.class_, part.note = reply.shares, reply.class_, reply.note or None
        part.of_whole = {sensor: round(abs(part.share) * share, 2) for sensor, share in reply.shares.items()}
    return parts
