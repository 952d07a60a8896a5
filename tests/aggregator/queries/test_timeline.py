from collections import Counter

from aggregator import queries
from aggregator.queries import timeline
from aggregator.web.charts import Block, blocks


def test_slices_hold_decisions_votes_and_the_label_that_differs(site):
    start, rule = site.world.wall(), '\nrule.fresh = { when = "co2 < 500", then = "empty" }'
    site.gateway('[task.office]\nclasses = ["empty", "occupied"]\nbudget = "none"\n')
    site.agent('[agent.desk]\ntask = "office"\nsensor.co2 = { mqtt = "desk", max_age = "50s" }' + rule)
    site.publish("desk", "400")
    rounds = [site.trigger() for _ in range(3)]
    said = rounds[0]["class"]
    other = "empty" if said == "occupied" else "occupied"
    site.answer({"round": rounds[0]["round"], "class": said})
    site.answer({"round": rounds[1]["round"], "class": other})
    site.world.run(125)
    site.trigger()
    site.world.run(2)

    with queries.reading(site.config, "office") as db:
        voted, idle, abstained, *later = timeline.slices(db, start, 60, agents=1)
    assert voted.decisions == voted.votes["desk"] == {said: 3}
    assert voted.label == (rounds[1]["round"], other, said)
    assert abstained.decisions == abstained.votes["desk"] == {None: 1}
    assert not any(each.decisions or each.label for each in (idle, *later))


def test_a_label_is_marked_though_the_clock_was_set_back(site):
    start = site.world.wall()
    site.gateway('[task.office]\nclasses = ["empty", "occupied"]')
    site.run(30)
    first = site.trigger()["round"]
    site.world.wall_at_start -= 20
    site.trigger(), site.answer({"round": first, "class": "empty"})
    with queries.reading(site.config, "office") as db:
        assert timeline.slices(db, start, 60, agents=1)[0].label == (first, "empty", None)


def test_a_rare_class_stays_visible_and_a_slow_task_leaves_no_gaps():
    row = [Counter(fine=1), Counter(), Counter(fine=399, fault=1), Counter(), Counter()]
    assert list(blocks(row, reach=1)) == [
        Block(x=0, width=40, y=0, height=100, name="fine"),
        Block(x=40, width=40, y=0, height=11.1, name="fault"),
        Block(x=40, width=40, y=11.1, height=88.9, name="fine"),
    ]
