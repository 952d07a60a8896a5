from aggregator.fusion.episodes import Episodes
from hb_runtime.store.plain import pack, unpack
from protocol.spec import TaskSpec
from protocol.votes import Vote

CLASSES = ("awake", "asleep", "away")


def fuser(classes=CLASSES):
    return Episodes(TaskSpec(classes, every=60))


def vote(name, sure=0.9, change=0.0, classes=CLASSES):
    return Vote(
        tuple(sure if each == name else (1 - sure) / (len(classes) - 1) for each in classes), False, change=change
    )


def say(fuser, minutes, one):
    return [fuser.spec.classes[fuser.fuse({"a": one})[0].choice] for _ in range(minutes)]


def live(fuser, episodes):
    for name, minutes in episodes:
        say(fuser, minutes, vote(name, 0.99, change=1.0))
    return fuser


def test_an_event_counts_at_once_and_a_drift_must_last():
    assert say(live(fuser(), [("awake", 30)]), 1, vote("away", 0.98, change=1.0)) == ["away"]
    drifting = say(live(fuser(), [("awake", 30)]), 60, vote("away"))
    assert (set(drifting[:5]), drifting[-1]) == ({"awake"}, "away")


def test_it_learns_which_state_follows_which():
    usual = live(fuser(), [("awake", 20), ("asleep", 20)] * 10 + [("awake", 20)])
    other = live(fuser(), [("awake", 20), ("away", 20)] * 10 + [("awake", 20)])
    assert say(usual, 60, vote("asleep")).index("asleep") < say(other, 60, vote("asleep")).index("asleep")


def test_it_learns_how_long_a_state_lasts():
    short = live(fuser(), [("awake", 20), ("asleep", 20)] * 10 + [("awake", 15)])
    long = live(fuser(), [("awake", 400), ("asleep", 20)] * 10 + [("awake", 15)])
    assert say(short, 60, vote("asleep")).index("asleep") < say(long, 60, vote("asleep")).index("asleep")


def test_a_guess_has_no_say_and_guesses_alone_decide_nothing():
    guess, both = Vote((0.98, 0.01, 0.01), True, guess=True), fuser()
    assert both.fuse({"a": guess})[0].guess
    fused = both.fuse({"a": guess, "b": vote("away", 0.6)})[0]
    assert (fused.choice, fused.guess, fused.weights) == (2, False, {"b": 1.0})


def test_its_state_is_bounded_and_loads_under_reordered_classes():
    before = live(fuser(), [("awake", 2), ("asleep", 2)] * 60)
    size = len(pack(before.seen()))
    live(before, [("awake", 2), ("asleep", 2)] * 60)
    assert len(pack(before.seen())) == size
    after = fuser(CLASSES[::-1])
    after.load(unpack(pack(before.seen())), None)
    assert say(after, 1, vote("awake", classes=CLASSES[::-1])) == ["asleep"]
