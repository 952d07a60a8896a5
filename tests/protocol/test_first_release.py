"""Each program against the other side of a conversation that the first release had. It is never recorded again."""

from pathlib import Path

import msgpack
import pytest

from protocol import codec
from protocol.messages import Hello, Labels, Refused, Reply, Welcome

GATEWAY = '[task.office]\nclasses = ["empty", "occupied"]\nbudget = "all"\nlearner = "uniform"\nuniform.m = 4'
AGENT = '[agent.desk]\ntask = "office"\nsensor.co2 = { mqtt = "room", range = [400, 1200] }'
FROM, TO, ALL = "hb/office/from/desk", "hb/office/to/desk", "hb/office/all"
HELLO, PROGRESS, REPLY, WELCOME, OPEN = 1, 2, 3, 11, 12

LINES = (Path(__file__).parents[1] / "fixtures" / "wire-1.txt").read_text().splitlines()
RECORDED = [(topic, msgpack.unpackb(bytes.fromhex(data))[1]) for topic, data in map(str.split, LINES)]


def listen(site, *topics):
    heard = []
    for topic in topics:
        site.world.listen(topic, heard.append)
    return heard


def reads_as(new, old):
    """Whether the first release finds each field where it was. It ignores more, except among a learner's settings."""
    if isinstance(old, list):
        return len(new) >= len(old) and all(map(reads_as, new, old))
    if isinstance(old, dict) and "uniform" in old:
        settings = old.pop("uniform")
        return new["uniform"].items() <= settings.items() and all(new[key] == old[key] for key in old)
    return type(new) is type(old)


def same_shapes(heard, topics):
    recorded = [msgpack.unpackb(msgpack.packb(fields)) for topic, fields in RECORDED if topic in topics]
    sent = [msgpack.unpackb(payload) for payload in heard]
    assert [(version, fields[0]) for version, fields in sent] == [(1, fields[0]) for fields in recorded]
    assert all(reads_as(new, old) for (_, new), old in zip(sent, recorded, strict=True))


def test_the_gateway_works_with_an_agent_of_the_first_release(site):
    heard, truths, votes = listen(site, TO, ALL), ["empty", "occupied"], []
    site.gateway(GATEWAY)
    for kind, session, *fields in (fields for topic, fields in RECORDED if topic == FROM):
        if kind in (PROGRESS, REPLY):  # a run's id is random
            fields[0] = codec.to_agent(heard[1]).run
        if kind == REPLY:
            site.publish("hb/office/trigger")
        site.publish(FROM, msgpack.packb([1, [kind, session, *fields]]))
        if kind == REPLY:
            votes.append(site.last("decision")["votes"]["desk"])
            if truths:
                assert site.answer(truths.pop(0))["status"] == "learnt"
    assert votes == ["occupied", "empty", "empty", "occupied"]
    labels = [each.labels[0].truth for each in map(codec.to_agent, heard) if isinstance(each, Labels)]
    assert labels == ["empty", "occupied"]
    assert (site.status()["agents"]["desk"]["labels_applied"], site.status()["dropped"]) == (2, {})
    same_shapes(heard, (TO, ALL))


def test_an_agent_works_with_a_gateway_of_the_first_release(site):
    heard, readings = listen(site, FROM), iter(["450", "1100", "460", "1090"])
    running = site.agent(AGENT)
    for topic, (kind, *fields) in [each for each in RECORDED if each[0] != FROM][1:]:  # it came after the roll call
        if kind == WELCOME:  # a session's id is random
            fields[0] = codec.from_agent(heard[0]).session
        if kind == OPEN:
            site.publish("room", next(readings))
        site.publish(topic, msgpack.packb([1, [kind, *fields]]))
    site.world.stop(running)
    replies = [each for each in map(codec.from_agent, heard) if isinstance(each, Reply)]
    assert [(reply.applied, reply.vote.choice) for reply in replies[2:]] == [(2, 0), (2, 1)]
    same_shapes(heard, (FROM,))


def test_an_agent_too_old_for_the_learner_is_told_to_upgrade(site):
    site.gateway(GATEWAY.replace('"uniform"', '"mine:Nearest"'))
    heard = listen(site, TO)
    site.publish(FROM, msgpack.packb([1, next(fields for _, fields in RECORDED if fields[0] == HELLO)]))
    [refusal] = map(codec.to_agent, heard)
    assert isinstance(refusal, Refused) and "too old" in refusal.reason and "upgrade it" in refusal.reason


@pytest.mark.parametrize("where", [[], ["uniform"]])
def test_a_setting_of_a_later_release_is_ignored(where):
    fields = msgpack.unpackb(msgpack.packb(next(fields for _, fields in RECORDED if fields[0] == WELCOME)))
    (fields[5][where[0]] if where else fields[5])["later"] = [1, 2]
    welcome = codec.to_agent(msgpack.packb([1, fields]))
    assert isinstance(welcome, Welcome) and welcome.spec.uniform.m == 4


def test_a_capability_of_a_later_release_is_ignored(site):
    site.gateway(GATEWAY)
    site.publish(FROM, codec.encode(Hello(1, 1, 1, "", 0, (), 0, ("later",))))
    assert site.status()["agents"]["desk"]["online"]
