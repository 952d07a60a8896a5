"""What the user knows for certain, and no vote can overrule: rules that always hold, and required agents."""

from collections.abc import Collection

from protocol.votes import Votes

from .settings import TaskSettings


def binding_rule(settings: TaskSettings, votes: Votes) -> tuple[int, str, str] | None:
    """The class that a rule with `always` has named in this round, the reason to publish, and its agent."""
    if bound := [agent for agent, vote in votes.items() if vote.binding]:
        agent = max(bound, key=lambda name: settings.spec.precedence(votes[name].choice))
        return votes[agent].choice, f"the rule {votes[agent].binding} of {agent} always holds", agent
    return None


def missing_agents(
    settings: TaskSettings, class_: str, votes: Votes, unmeasured: Collection[str], *, by_rule: bool
) -> str | None:
    """Why this class cannot be decided, if an agent that it requires has not voted on all that it measures.

    Unless `requires` says otherwise, a part needs every station. A fault needs only the one that found it.
    """
    if class_ in settings.requires:
        missing = [agent for agent in settings.requires[class_] if agent not in votes or agent in unmeasured]
    else:
        is_fault = class_ != settings.normal if settings.normal else by_rule and class_ != settings.classes[0]
        missing = [] if is_fault else sorted(unmeasured)
    return f'"{class_}" requires a vote from {", ".join(missing)}, and a measurement is missing' if missing else None
