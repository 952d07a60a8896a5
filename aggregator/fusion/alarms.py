"""`normal`: any one agent can raise a fault, however many others see nothing wrong."""

import numpy as np

from protocol.votes import Votes

from .base import Fused


def raise_alarm(fused: Fused, votes: Votes, normal: int) -> None:
    """Make P(fault) = max(the fuser's, the loudest agent's alarm). That agent's vote says which fault it is."""
    agent = max(votes, key=lambda name: votes[name].alarm)
    vote = votes[agent]
    if vote.alarm <= 1 - fused.probs[normal]:
        return
    probs = np.array(vote.probs) + 1e-9
    probs[normal] = 0
    probs *= min(vote.alarm, 1.0) / probs.sum()
    fault = int(probs.argmax())
    probs[normal] = 1 - probs.sum()
    fused.probs = probs
    if vote.alarm > 0.5:
        fused.choice, fused.guess, fused.by = fault, False, agent
        if vote.choice == normal:
            fused.reason = (
                f"{agent} has unusual readings, {vote.unusual:g} deviations from normal, that look like no taught "
                "fault; this class is the likeliest"
            )
        else:
            fused.reason = f"{agent} raised a fault"
