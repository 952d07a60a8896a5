from hb_maths.shares import in_whole_percents


def test_whole_percents_add_up():
    assert sorted(in_whole_percents(dict.fromkeys("abcdef", 1 / 6)).values()) == [0.16] * 2 + [0.17] * 4
    assert in_whole_percents({"a": 0.004, "b": 0.996, "away": 0}) == {"a": 0, "b": 1, "away": 0}
    assert in_whole_percents({"away": 0}) == {"away": 0}
