"""Where devices say that they are offline, told from the topic of their readings."""

import re
from contextlib import suppress

from protocol.documents import Payload

from .payloads import fold, pick

_ESPHOME = "sensor|binary_sensor|switch|light|fan|cover|number|select|lock|valve|text|climate"
# A topic of readings, and its device's topics. The first that fits is taken.
_DEVICES = (
    (r"((?:.+/)?(?:zigbee2mqtt|z2m)[^/]*)/(.+)", (r"\1/\2/availability", r"\1/bridge/state")),
    (r"(.+/)?(?:tele|stat)/(.+/)?[A-Z][A-Z0-9]+", (r"\1tele/\2LWT",)),  # Tasmota
    (r"(shellies/[^/]+)/.+", (r"\1/online",)),  # Shelly, generation 1
    (r"(.+)/(?:events/rpc|status/\w+:\d+)", (r"\1/online",)),  # and later ones
    (rf"(.+)/(?:{_ESPHOME})/[^/]+/(?:\w+/)?state", (r"\1/status",)),
    (r"(.+)", (r"\1/availability",)),  # Zigbee2MQTT under any other base topic
)


def availability_topics(topic: str) -> list[str]:
    """None are known for a filter with wildcards, which may stand for several devices."""
    if not {"+", "#"} & set(topic):
        for form, topics in _DEVICES:
            if found := re.fullmatch(form, topic):
                return [found.expand(each) for each in topics]
    return []


def says_online(payload: bytes) -> bool:
    """Only a plain word counts as offline: not a cleared topic, nor Tasmota's note that it sleeps."""
    with suppress(ValueError):
        document = Payload(payload).document
        said = pick(document, "state") if isinstance(document, dict) else document
        return fold(str(said)) not in ("offline", "false")
    return True
