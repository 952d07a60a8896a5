import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.features.conditions import Condition

seeded = settings(derandomize=True, max_examples=100, deadline=None)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize(
    ("text", "yes", "no"),
    [
        ("== ON", 1.0, 0.0),
        (False, 0.0, 1.0),
        ("Spin", "spin", "idle"),
        ("!= 'idle'", 3.0, "idle"),
        (">5", 6.0, "fault"),
    ],
)
def test_words_and_categories(text, yes, no):
    condition = Condition.parse(text)
    assert [condition.holds(value) for value in (yes, no, None)] == [True, False, False]


@seeded
@given(NUMBERS, NUMBERS, st.sampled_from(["", " "]))
def test_comparisons_mean_what_they_say(a, b, space):
    for sign, truth in {">": a > b, ">=": a >= b, "<": a < b, "<=": a <= b, "==": a == b, "!=": a != b}.items():
        assert Condition.parse(f"{sign}{space}{b}").holds(a) == truth


@seeded
@given(st.text("<>=! '1.-ona", max_size=8))
def test_any_text_is_a_condition_or_refused(text):
    try:
        condition = Condition.parse(text)
    except ValueError as refusal:
        assert "is not a condition" in str(refusal)
    else:
        assert {condition.holds(1.0), condition.holds("a")} <= {True, False}
