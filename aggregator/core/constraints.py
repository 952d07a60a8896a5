"""What the user knows for certain, and no vote can overrule: rules that always hold, and required agents."""

from protocol.votes import Votes

from .settings import TaskSettings


def binding_rule(settings: TaskSettings, votes: Votes) -> tuple[int, str, str] | None:
    """The class that a rule with `always` has named in this round, the reason to publish, and its agent."""
    if bound := [agent for agent, vote in votes.items() if vote.binding]:
        agent = max(bound, key=lambda name: settings.spec.precedence(votes[name].choice))
        return votes[agent].choice, f"the rule {votes[agent].binding} of {agent} always holds", agent
    return None


def missing_agents(settings: TaskSettings, class_: str, votes: Votes) -> str | None:
    """Why this class cannot be decided, if an agent that it requires has not voted."""
    if missing := [agent for agent in settings.requires.get(class_, ()) if agent not in votes]:
        return f'"{class_}" requires a vote from {", ".join(missing)}, and there was none'
    return None
