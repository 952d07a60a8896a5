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
