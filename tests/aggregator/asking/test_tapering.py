"""A room that is taught as people teach: a round every five minutes, and answers about the present, minutes late."""

from random import Random

import pytest

BROKER = 'broker = "mqtt://localhost"\n'
ROOM = '[task.room]\nclasses = ["empty", "busy"]\nevery = "5m"\nbudget = "20/day"\nteaching = { answers = "now" }\n'
DESK = '[agent.desk]\ntask = "room"\nsensor.co2 = { mqtt = "co2" }\n'


@pytest.fixture
def days(site):
    """Runs some days on which a share of the questions is answered, and gives the number of questions on each."""
    site.gateway(BROKER + ROOM), site.agent(BROKER + DESK)
    draw = Random(0)

    def day(answered, busy_level):
        before = len(site.all("question"))
        for step in range(288):
            busy = step // 36 % 2
            site.publish("co2", draw.gauss(busy_level if busy else 420, 15))
            site.run(300)
            if (question := site.last("questions")["latest"]) and Random(question["round"]).random() < answered:
                site.publish("hb/room/answer", {"round": question["round"], "class": "busy" if busy else "empty"})
        return len(site.all("question")) - before

    return lambda count, answered=1, busy_level=900: [day(answered, busy_level) for _ in range(count)]


def test_questions_taper_and_come_back_when_the_readings_change(site, days):
    def chosen():
        """Spot checks come at random, whatever the readings do."""
        return sum(question["why"] == "exploring" for question in site.all("question"))

    first, *_ = days(7)
    before = chosen()
    assert sum(days(3)) / 3 < min(first, 20) / 2
    learnt = chosen()
    days(1, busy_level=560)  # nearer to what was empty
    assert chosen() - learnt > 2 * (learnt - before) / 3


def test_questions_stop_during_a_holiday_and_start_again_with_a_label(site, days):
    days(1)
    assert sum(days(14, answered=0)[4:]) <= 4
    assert site.answer({"class": "busy"})["ok"]
    assert sum(days(2)) > 4


def test_a_hard_task_goes_on_asking_a_person_who_answers_only_some_questions(days):
    days(2, busy_level=435)
    assert sum(days(6, answered=0.4, busy_level=435)) / 6 > 12  # of the 20 allowed
