"""The presets for episodes, through the real gateway and agents on virtual time."""

import random
from contextlib import closing
from datetime import UTC, datetime

import pytest

from hb_lab.site import Site

MINUTE, HOUR = 60, 3600
START = datetime(2031, 5, 6, 8).timestamp()


class Place:
    """A task with a preset, whose sensors each have a topic of their own name."""

    def __init__(self, folder, preset, classes, *agents, start=START, more=""):
        self.site, self.now = Site(folder, start=start), start
        self.site.gateway(f'[task.job]\nclasses = {classes}\npreset = "{preset}"\n{more}')
        for at, sensors in enumerate(agents):
            lines = "".join(f'sensor.{name} = {{ mqtt = "{name}" }}\n' for name in sensors)
            self.site.agent(f'[agent.a{at}]\ntask = "job"\n{lines}')
        self.wait(2)

    @property
    def state(self):
        return self.site.last("state")

    @property
    def changes(self):
        return [each["class"] for each in self.site.all("change")]

    def wait(self, seconds, **values):
        for name, value in values.items():
            self.site.publish(name, value)
        self.site.run(seconds)
        self.now += seconds

    def draw(self, minutes, watts):
        for minute in range(minutes):
            self.wait(MINUTE, power=round(watts * (1 + minute % 3 / 20), 2))

    def mark(self, seconds, name):
        start, end = (datetime.fromtimestamp(self.now - ago, UTC).isoformat() for ago in (seconds, 0))
        self.site.publish("hb/job/answer", {"from": start, "to": end, "class": name})
        return self.site.last("receipt")

    def close(self):
        self.site.close()


@pytest.fixture
def place(tmp_path):
    places = []
    yield lambda *arguments, **options: places.append(Place(tmp_path, *arguments, **options)) or places[-1]
    places[-1].close()


@pytest.mark.parametrize("agents", [[("power", "door")], [("power",), ("door",)]])
def test_an_untaught_washer_runs_and_finishes_until_its_door_opens(place, agents):
    washer = place("appliance", ["ruht", "läuft", "fertig"], *agents)
    washer.wait(20 * MINUTE, power=0, door="off")
    assert washer.state == "ruht"
    washer.draw(10, 2000)
    washer.wait(2 * MINUTE, power=1)
    washer.draw(10, 300)
    assert washer.changes == ["ruht", "läuft"]
    washer.wait(5 * MINUTE, power=1)
    assert washer.state == "fertig"
    washer.wait(1, door="on")
    assert washer.changes == ["ruht", "läuft", "fertig", "ruht"]


def test_a_wash_is_announced_once_through_a_dropout_a_tumble_and_a_restart(place):
    washer = place("appliance", ["idle", "running", "finished"], ["power"])
    washer.draw(10, 1)
    washer.draw(20, 500)
    washer.draw(10, 1)
    washer.wait(5 * MINUTE, power="unavailable")
    assert washer.state == "unknown"
    washer.draw(3, 1)
    washer.draw(1, 200)
    washer.draw(5, 1)
    assert washer.changes == ["idle", "running", "finished"]
    washer.close()
    again = place("appliance", ["idle", "running", "finished"], ["power"], start=washer.now + MINUTE)
    again.draw(5, 1)
    assert (again.state, again.changes) == ("finished", [])


def test_a_short_draw_is_no_wash(place):
    washer = place("appliance", ["idle", "running", "finished"], ["power"])
    washer.draw(20, 1.5)
    washer.draw(1, 80)
    washer.draw(10, 1.5)
    assert (washer.state, "finished" in washer.changes) == ("idle", False)


def test_a_room_is_occupied_at_once_and_slow_to_empty(place):
    room = place("room", ["empty", "occupied"], ["motion"])
    room.wait(20 * MINUTE + 7, motion="off")
    assert room.state == "empty"
    room.wait(0.1, motion="on")
    assert room.state == "occupied"
    room.wait(3 * MINUTE, motion="off")
    assert room.state == "occupied"
    room.wait(9 * MINUTE)
    assert room.changes == ["empty", "occupied", "empty"]


def test_a_room_that_is_set_up_by_someone_in_it_is_occupied(place):
    room = place("room", ["empty", "occupied"], ["presence"])
    room.wait(20 * MINUTE, presence="on")
    assert room.changes == ["occupied"]
    room.wait(12 * MINUTE, presence="off")
    assert room.state == "empty"


def test_a_chattering_sensor_opens_few_rounds_and_its_last_change_is_not_lost(place):
    room = place("room", ["empty", "occupied"], ["motion"])
    room.wait(MINUTE, motion="off")
    before = len(room.site.all("decision"))
    for turn in range(600):
        room.wait(0.1, motion=["on", "off"][turn % 2])
    during = len(room.site.all("decision"))
    assert 5 <= during - before <= 10
    room.wait(21)
    assert len(room.site.all("decision")) > during


def test_a_lamp_that_follows_the_state_does_not_hold_it(place):
    room = place("room", ["empty", "occupied"], ["motion", "lux"])
    room.wait(30 * MINUTE, motion="off", lux=3)
    for _ in range(4):  # the lamp is switched by hand, and so tells the classes apart perfectly
        room.wait(2, motion="on")
        room.wait(MINUTE, lux=250)
        for _ in range(7):
            room.wait(2 * MINUTE, motion="off")
            room.wait(MINUTE, motion="on")
        room.mark(22 * MINUTE, "occupied")
        room.wait(50 * MINUTE, motion="off", lux=3)
        room.mark(50 * MINUTE, "empty")
    room.wait(2, motion="on")
    room.wait(MINUTE, lux=250)
    room.wait(15 * MINUTE, motion="off")
    assert room.state == "empty"


def test_silence_means_nothing_until_labels_say_that_it_does(place):
    home, draw = place("home", ["away", "home"], ["phone"]), random.Random(0)

    def stay():
        for _ in range(60):
            home.wait(30, phone=round(draw.gauss(-68, 6), 1))

    stay()
    home.mark(30 * MINUTE, "home")
    home.wait(HOUR)
    assert home.state == "unknown"
    home.mark(HOUR, "away")
    stay()
    assert home.state == "home"
    home.wait(20 * MINUTE)
    assert home.state == "away"


def test_the_last_value_before_a_silence_does_not_teach_that_being_heard_is_away(place):
    home, draw = place("home", ["away", "home"], ["phone"]), random.Random(0)
    for day in range(5):
        for _ in range(120):
            home.wait(MINUTE, phone=round(draw.gauss(-68, 6), 1))
        if day == 4:
            break
        home.mark(2 * HOUR, "home")
        home.wait(HOUR)
        home.mark(HOUR, "away")
    assert min(each["probabilities"]["home"] for each in home.site.all("decision")[-100:]) > 0.85  # to enter it


def test_the_order_of_events_tells_away_from_asleep_across_agents(place):
    home = place("home", ["awake", "asleep", "away"], ["kitchen", "front"], ["bedroom"])
    home.wait(1, kitchen="off", front="off", bedroom="off")

    def potter_and_pass(door, seconds):
        for sensor in [*["kitchen"] * 8, door]:
            home.wait(2 * MINUTE)
            home.wait(20, **{sensor: "on"})
            home.wait(1, **{sensor: "off"})
        home.mark(20 * MINUTE, "awake")
        home.wait(seconds)

    for door, name in [("front", "away"), ("bedroom", "asleep")] * 2:
        potter_and_pass(door, HOUR)
        home.mark(HOUR, name)
    for door, name in [("bedroom", "asleep"), ("front", "away")]:
        potter_and_pass(door, 20 * MINUTE)
        assert home.state == name


def test_a_question_is_about_a_stretch_that_has_ended_and_its_answer_labels_all_of_it(tmp_path):
    with closing(Place(tmp_path, "home", ["in", "out"], ["door"])) as home:
        home.wait(5 * MINUTE, door="off")
        home.wait(1, door="on")
        left = home.now
        home.wait(2 * HOUR, door="off")
        assert home.site.all("question") == []
        home.wait(40 * MINUTE, door="on")
        [question] = home.site.all("question")
        start, end = (datetime.fromisoformat(question[edge]).timestamp() for edge in ("from", "to"))
        assert left - MINUTE <= start < left + 2 * MINUTE
        assert left + 2 * HOUR - 2 * MINUTE < end <= left + 2 * HOUR

        home.site.publish("hb/job/answer", {"round": question["round"], "class": "out"})
        receipt = home.site.last("receipt")
        assert (receipt["status"], home.site.last("questions")["open"]) == ("learnt", 0)
        assert 20 <= len(receipt["rounds"]) <= 24
        times = {each["round"]: datetime.fromisoformat(each["time"]).timestamp() for each in home.site.all("decision")}
        assert all(start + 2 * MINUTE < times[number] < end - 2 * MINUTE for number in receipt["rounds"])
        home.site.publish("hb/job/answer", {"round": question["round"], "withdraw": True})
        assert home.site.last("receipt")["rounds"] == receipt["rounds"]


def test_what_is_obvious_is_not_asked(place):
    room = place("room", ["empty", "occupied"], ["motion"])
    room.wait(HOUR, motion="off")
    room.mark(HOUR, "empty")
    room.wait(6 * HOUR)
    assert (room.state, room.site.all("question")) == ("empty", [])


def wash(washer, minutes=30):
    washer.draw(minutes, 1200)
    washer.draw(20, 1)
    washer.wait(10, door="on")
    washer.wait(MINUTE, door="off")


def test_a_cycle_is_published_with_its_energy_and_the_next_with_its_time_left(place):
    washer = place("appliance", ["idle", "running", "finished"], ["power", "door"], more='remind_after = "10m"')
    washer.wait(10 * MINUTE, power=1.5, door="off")
    wash(washer)
    [_, run, waited] = washer.site.all("episode")
    assert (run["class"], waited["class"], run["to"]) == ("running", "finished", waited["from"])
    assert run["seconds"] == pytest.approx(30 * MINUTE, abs=MINUTE)
    assert run["energy"] == pytest.approx(0.63, abs=0.02)
    assert washer.site.last("cycle") == {"minutes_left": None, "count": 1, "last": run}
    assert washer.site.all("reminder") == [{"text": "job has been finished for 10 min"}]
    washer.draw(10, 1200)
    assert washer.site.last("cycle")["minutes_left"] == pytest.approx(20, abs=1)


def test_it_is_ready_after_checked_episodes_and_a_slip_gets_a_second_look(place):
    washer = place("appliance", ["idle", "running", "finished"], ["power", "door"], more='budget = "48/day"')
    washer.wait(10 * MINUTE, power=1.5, door="off")
    states, whys = [], []

    def answer(name):
        washer.wait(31 * MINUTE)
        question = washer.site.last("questions")["latest"]
        washer.site.publish("hb/job/answer", {"round": question["round"], "class": name})
        whys.append(question["why"])
        states.append(washer.site.last("trust")["state"])

    for name in [*["finished"] * 4, "idle"]:
        wash(washer, 8)
        answer(name)
    answer("finished")
    assert whys == [*["spot-check"] * 5, "second-look"]
    assert states == [*["learning"] * 5, "ready"]
    assert washer.site.last("trust")["text"].startswith('"finished" was announced 5 times; you checked 5, and all were')


def test_a_house_has_one_budget_and_spends_it_where_the_doubt_is(tmp_path):
    with closing(Site(tmp_path, start=START)) as site:
        task = '[task.{}]\nclasses = ["a", "b"]\npreset = "{}"\nevery = "5m"\n'
        kinds = {"sure": "room", "t1": "home", "t2": "home", "t3": "home"}
        site.gateway("questions_a_day = 1\n" + "".join(task.format(*each) for each in kinds.items()))
        site.agent("".join(f'[agent.{name}]\ntask = "{name}"\nsensor.door.mqtt = "door"\n' for name in kinds))
        site.publish("door", "off")
        site.run(13 * HOUR)
        asked = {name: len(site.all("question", name)) for name in kinds}
        assert (sum(asked.values()), asked["sure"]) == (2, 0)  # twice the budget, as it is the first week


def test_a_timed_task_without_a_preset_has_episodes_a_record_and_a_reminder(site):
    site.gateway('[task.office]\nclasses = ["empty", "occupied"]\nevery = "1m"\nremind_after = "30m"')
    site.agent('[agent.desk]\ntask = "office"\nsensor.co2 = { mqtt = "co2" }')
    for name, level in [("empty", 450), ("occupied", 1100)] * 3:
        for minute in range(40):
            site.publish("co2", level + minute % 5)
            site.run(MINUTE)
            if minute in (3, 20):
                site.answer({"round": site.last("decision")["round"], "class": name})
    episode = site.last("episode")
    assert episode["class"] == "empty" and abs(episode["seconds"] - 40 * MINUTE) <= 5 * MINUTE
    assert site.last("trust")["right"] == site.last("trust")["checked"] >= 2
    assert site.last("reminder")["text"] == "office has been occupied for 30 min"
