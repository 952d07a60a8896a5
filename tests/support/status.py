import json

import msgspec

from aggregator import queries


def status_of(config, task):
    """As `status --json` gives it."""
    return json.loads(msgspec.json.encode(queries.status_of(config, task)))
