"""Trying the broker's ACL on the gateway's own topics, with messages that change nothing.

A forbidden subscription is granted and stays silent, so a right to read is proved by hearing one's own message.
"""

import time
from collections.abc import Callable, Mapping

from aggregator.client.broker import linked
from aggregator.config import Config
from aggregator.store import path_of
from hb_runtime.errors import Failure
from hb_runtime.mqtt.link import Link, Received
from hb_runtime.store import state_files
from protocol import codec, public
from protocol.messages import Bye, Claim, RollCall
from protocol.public import Decision, Receipt
from protocol.topics import Topics

ECHO_WAIT = 2.0  # seconds
REPLY_WAIT = 0.4  # seconds for a running gateway to show itself
NOBODY = "_check"  # no agent can have this name

_CLAIM = codec.encode(Claim(False, 0, 0))  # the least of all claims, which every gateway contests


def check_rights(config: Config) -> str:
    """Raises Failure."""
    tasks = [config.topics(task) for task in config.tasks]
    with linked(config, (topic for topics in tasks for topic in _reads(topics, True))) as link:
        heard = _try(link, {topics["gateway"]: _CLAIM for topics in tasks}, REPLY_WAIT, lambda _: False)
        running = {event.topic for event in heard if event.payload != _CLAIM}
        # A busy gateway may answer late. If it is on this machine, its hold on the state shows it all the same.
        held = [task for task in config.tasks if state_files.in_use(path_of(config.state_dir, task))]
        running |= {config.topics(task)["gateway"] for task in held}
        reads, writes = dict[str, bytes](), dict[str, bytes]()
        for topics in tasks:
            reads |= _reads(topics, topics["gateway"] not in running)
            writes |= _writes(topics, topics["gateway"] not in running)

        def unheard(events: list[Received]) -> set[str]:
            return reads.keys() - link.denied - {event.topic for event in events}

        silent = unheard(_try(link, reads | writes, ECHO_WAIT, lambda events: link.settled and not unheard(events)))
    user = f'the user "{config.broker.username}"' if config.broker.username else "anonymous clients"
    way_out = f'in the broker\'s ACL, give {user} "topic readwrite {config.prefix}/#"'
    if denied := link.denied & writes.keys():
        raise Failure(f"the broker denied publishing to {_some(denied)}; {way_out}")
    if silent:
        raise Failure(f"a subscription to {_some(silent)} stays silent; {way_out}")
    return "may publish and subscribe" + (", and a gateway is running" if running else "")


def _reads(topics: Topics, idle: bool) -> dict[str, bytes]:
    probes = {topics["gateway"]: _CLAIM, topics.from_agent(NOBODY): codec.encode(Bye(0))}
    return probes | ({topics["answer"]: b"{}", topics["trigger"]: b"{"} if idle else {})


def _writes(topics: Topics, idle: bool) -> dict[str, bytes]:
    roll_call, why = codec.encode(RollCall()), "hb-aggregator check"
    probes = {topics["gateway"]: _CLAIM, topics["all"]: roll_call, topics.to_agent(NOBODY): roll_call}
    if idle:  # with no gateway, these are true
        nothing = Decision(0, public.timestamp(time.time()), None, None, 0, {}, {}, {}, False, why)
        probes[topics["decision"]] = public.encode(nothing)
        probes[topics["receipt"]] = public.encode(Receipt(False, "malformed", error=why))
        probes[topics["state"]], probes[topics.availability()] = b"unknown", b"offline"
    return probes


def _try(
    link: Link, probes: Mapping[str, bytes], wait: float, done: Callable[[list[Received]], bool]
) -> list[Received]:
    for topic, payload in probes.items():
        link.send(topic, payload, qos=1)
    heard: list[Received] = []
    give_up = time.monotonic() + wait
    while not done(heard) and time.monotonic() < give_up:
        heard += [event for event in link.poll(0.05) if isinstance(event, Received) and not event.retained]
    return heard


def _some(topics: set[str]) -> str:
    return ", ".join(sorted(topics)[:3]).replace(NOBODY, "+") + ", ..." * (len(topics) > 3)
