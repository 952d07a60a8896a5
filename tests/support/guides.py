"""What the tests of the guides share."""

import re
from collections import Counter
from pathlib import Path

GUIDES = Path(__file__).parents[2] / "docs" / "guides"


def config_in(guide, name):
    """The block of a guide that starts with the comment `# name`."""
    [block] = re.findall(rf"```toml\n(# {re.escape(name)}\n.*?)```", (GUIDES / guide).read_text("utf-8"), re.S)
    return block


def follow(site, guide):
    for secret in re.findall(r'(?:password|token)_file = "(.*?)"', (GUIDES / guide).read_text("utf-8")):
        (site.folder / secret).write_text("secret")
    site.gateway(config_in(guide, "gateway.toml"))
    site.agent(config_in(guide, "agent.toml"))


def recalls(pairs):
    """For each true class, the share of its (truth, decision) pairs that agree."""
    seen = Counter(truth for truth, _ in pairs)
    right = Counter(truth for truth, decision in pairs if truth == decision)
    return {truth: right[truth] / count for truth, count in seen.items()}


class Phone:
    """Someone who notices a question up to an hour late, and taps what is true by then."""

    def __init__(self, site, random):
        self._site, self._random = site, random
        self._tap_at = None
        self.taps = 0

    def attend(self, truth):
        now, question = self._site.world.now, self._site.last("questions")["latest"]
        if question and self._tap_at is None:
            self._tap_at = now + self._random.uniform(60, 3600)
        if self._tap_at and now >= self._tap_at:
            self._tap_at = None
            if question:
                self._site.publish(self._topic, {"round": question["round"], "class": truth})
                self.taps += 1

    @property
    def _topic(self):
        return self._site.config.topics(*self._site.config.tasks)["answer"]
