"""Seeded properties: what is encoded comes back, and no bytes do worse than be refused."""

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hb_runtime.store import plain
from protocol import codec, limits
from protocol import messages as m
from protocol.errors import BadMessage
from protocol.spec import TaskSpec
from protocol.votes import Vote

number, time, text = st.integers(0, 2**53), st.floats(0, 1e15), st.text(max_size=20)
share = st.floats(0, 1)


def some(items):
    return st.lists(items, max_size=3).map(tuple)


votes = st.builds(Vote, some(share), st.booleans(), st.none() | st.tuples(share, share))
labels = st.builds(m.Label, number, number, number, number, st.none() | text)
DECODERS = {
    codec.from_agent: st.one_of(
        st.builds(m.Hello, number, number, number, text, number, some(st.tuples(number, number)), number),
        st.builds(m.Progress, *[number] * 4),
        st.builds(m.Reply, *[number] * 5, st.none() | votes, text),
        st.builds(m.Here, number, number),
        st.builds(m.Bye, number),
    ),
    codec.to_agent: st.one_of(
        st.just(m.RollCall()),
        st.builds(
            m.Welcome, *[number] * 3, time, st.builds(TaskSpec, some(text)), number, some(st.tuples(number, time))
        ),
        st.builds(m.Open, number, number, st.none() | text, time, time, time, number),
        st.builds(m.Keep, number, number, time),
        st.builds(m.Labels, number, some(labels)),
        st.builds(m.Probe, number, number),
        st.builds(m.Refused, number, text, st.booleans()),
    ),
    codec.between_gateways: st.builds(m.Claim, st.booleans(), *[number] * 4) | st.builds(m.Reserved, number),
}
messages = st.one_of(st.tuples(st.just(decode), kinds) for decode, kinds in DECODERS.items())
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False)
    | text
    | st.binary(max_size=9),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(text, inner, max_size=3),
    max_leaves=8,
)


def refusal(decode, payload):
    try:
        assert isinstance(decode(payload), m.Message)
    except BadMessage as bad:
        assert len(str(bad)) <= 300
        return bad.reason
    return None


@given(messages)
def test_a_message_comes_back_and_only_from_its_own_decoder(case):
    decode, message = case
    payload = codec.encode(message)
    assert decode(payload) == message
    assert {refusal(other, payload) for other in DECODERS if other is not decode} == {"malformed"}


@given(messages, values)
def test_a_field_that_a_later_release_appends_is_ignored(case, more):
    decode, message = case
    version, fields = msgpack.unpackb(codec.encode(message))
    assert decode(msgpack.packb([version, [*fields, more]])) == message


@given(messages, st.integers(0, 1000), st.binary(max_size=6), values)
def test_a_mangled_message_is_refused_or_is_a_message(case, place, noise, value):
    decode, message = case
    payload = codec.encode(message)
    at = place % len(payload)
    assert refusal(decode, payload[:at]) == "malformed"
    refusal(decode, payload[:at] + noise + payload[at + 1 :])
    version, fields = msgpack.unpackb(payload)
    fields[place % len(fields)] = value
    refusal(decode, msgpack.packb([version, fields]))


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (bytes(limits.MESSAGE_BYTES + 1), "oversize"),
        (b"\x91" * 100_000, "malformed"),
        (b"\x92\x02\x93\x05\x01" + b"\x91" * 100_000 + b"\x00", "malformed"),
        (b"\x92\x02\xdd\xff\xff\xff\xff", "malformed"),
        (b"\x92\x02\x92\x05\xd7\xff" + b"\xff" * 8, "malformed"),
        (msgpack.packb([codec.VERSION + 1, ["anything"]]), "unknown-version"),
        (codec.encode(m.Hello(1, 1, 1, "", 0, ((1, 1),) * (limits.RUNS + 1), 0)), "malformed"),
    ],
    ids=["size", "depth", "depth in a spare field", "false length", "bad extension", "version", "runs"],
)
def test_what_is_past_a_limit_is_refused(payload, reason):
    assert refusal(codec.from_agent, payload) == reason


@given(values, st.integers(0, 1000), st.integers(1, 255))
def test_stored_data_comes_back_and_a_changed_byte_is_noticed(value, place, bits):
    data = bytearray(plain.pack(value))
    assert plain.unpack(bytes(data)) == value
    data[place % len(data)] ^= bits
    with pytest.raises(ValueError, match="checksum"):
        plain.unpack(bytes(data))
