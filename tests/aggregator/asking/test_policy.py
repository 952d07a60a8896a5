from collections import Counter
from random import Random

import numpy as np
import pytest

from aggregator.asking.budget import BUCKET, Budget
from aggregator.asking.policy import Asker
from aggregator.fusion.stacked_hedge import Outlook
from aggregator.fusion.threshold import Threshold
from hb_runtime.store.plain import pack, unpack
from protocol.spec import TaskSpec
from protocol.votes import Vote

SPEC = TaskSpec(("ok", "bad"), "adaptive")


def make(budget="2%", spot_checks=0.0):
    return Asker(SPEC, Budget.parse(budget), spot_checks)


def offer(asker, shares, answer=None, exploring=True, persistence=0.0, limits=None):
    """Why each round was asked about, given its probability of "bad". `answer` gives the label from that."""
    threshold, whys = Threshold(SPEC, limits or {}), []
    for p in shares:
        asker.advance(10.0)
        fused = Outlook(np.array([1 - p, p]), int(p > 0.5), {"a": 1.0}, persistence)
        threshold.choose(fused)
        why, memo = asker.ask(fused, {"a": Vote((1 - p, p), exploring, novelty=0.2)}, threshold)
        if why and answer:
            asker.answered(unpack(pack(memo)), answer(p))
        whys.append(why)
    return whys


def uniform(count, top=1.0):
    draw = Random(0)
    return [top * draw.random() for _ in range(count)]


@pytest.mark.parametrize(("budget", "granted"), [("2%", 100), ("20/day", 5000 * 10 / 86_400 * 20)])
def test_a_hard_task_uses_its_budget_and_no_more(budget, granted):
    asked = sum(map(bool, offer(make(budget, 0.15), uniform(5000), lambda p: int(p < 0.5))))
    assert granted < asked <= granted + BUCKET


@pytest.mark.parametrize(
    ("budget", "whys"), [("all", ["all", "all"]), ("exploring", ["exploring", None]), ("none", [None, None])]
)
def test_budgets_without_a_bucket(budget, whys):
    assert [offer(make(budget, 0.15), [0.5], exploring=exploring)[0] for exploring in (True, False)] == whys


def test_questions_go_to_rounds_in_doubt():
    shares, draw = uniform(5000), Random(1)
    whys = offer(make(), shares, lambda p: int(draw.random() < p))
    asked = [p for p, why in zip(shares, whys, strict=True) if why][20:]
    assert len(asked) > 50
    assert np.mean(np.abs(np.array(asked) - 0.5)) < 0.17  # 0.25 at random


def test_spot_checks_get_their_share_whatever_else_is_asked():
    shares = uniform(10_000)
    hard = offer(make(spot_checks=0.15), shares, lambda p: int(p < 0.5))
    quiet = offer(make(spot_checks=0.15), shares, round, exploring=False)
    assert set(quiet) == {None, "spot-check"}
    assert Counter(quiet)["spot-check"] == pytest.approx(30, rel=0.3)
    assert Counter(hard)["spot-check"] >= 0.85 * Counter(quiet)["spot-check"]


def test_it_waits_for_an_answer_but_not_for_ever():
    def asked(answer):
        asker = make()
        asker.bucket.tokens = 12
        return [t for t, why in enumerate(offer(asker, [0.4] * 500, answer, persistence=1.0)) if why]

    answered, unanswered = asked(lambda p: 0), asked(None)
    assert answered[1] < unanswered[1] <= 55
    assert len(unanswered) >= 8
    assert min(np.diff(unanswered)) >= 50  # a budget interval


def test_surprising_answers_bring_more_questions():
    expected, surprising = (sum(map(bool, offer(make(), [0.02] * 3000, lambda p, y=y: y))) for y in (0, 1))
    assert surprising > 3 * expected


def test_a_miss_rate_limit_steers_questions_toward_its_class():
    shares = [0.002 + 0.1 * p**8 for p in uniform(4000)]

    def suspects(limits):
        whys = offer(make(), shares, lambda p: 0, limits=limits)
        return sum(bool(why) and p > 0.04 for p, why in zip(shares, whys, strict=True))

    assert suspects({"bad": 0.3}) > 2 * suspects(None)


def test_a_loaded_dump_behaves_the_same():
    original, copy = make(spot_checks=0.15), make(spot_checks=0.15)
    offer(original, uniform(300), round)
    copy.load(unpack(pack(original.dump())))
    assert offer(copy, uniform(500), round) == offer(original, uniform(500), round)
