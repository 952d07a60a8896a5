"""Phones and entities teach a real gateway."""

import json

import pytest

from aggregator.config import load
from hb_runtime.errors import BadInput
from tests.support.commands import command
from tests.support.programs import OFFICE
from tests.support.waiting import wait_until

AGENT = """
    [agent.desk]
    task = "office"
    sensor.hour = { clock = "hour" }
"""


@pytest.fixture
def start(programs, broker, home_assistant):
    def start(teaching, more=""):
        top = "web = false\n" + home_assistant.table(programs.folder)
        gateway = programs.gateway(broker, f"{OFFICE}    {more}\n    teaching = {{ {teaching} }}", top)
        gateway.wait_for_log("connected to Home Assistant")
        programs.wait_until_online("desk")
        return gateway

    programs.agent(broker, AGENT)
    return start


@pytest.fixture
def phone(home_assistant, request):
    return home_assistant.add_phone(request.node.name[5:30].strip("_"))


def pushed(home_assistant, phone, count):
    """Waits for so many notifications."""

    def received():
        return [each for each in home_assistant.notifications if each["phone"] == phone]

    wait_until(lambda: len(received()) >= count, f"notification {count}")
    return received()


def buttons(notification):
    return {button["title"]: button["action"] for button in notification["data"]["actions"]}


def test_a_tap_answers_and_the_notification_is_taken_back(start, client, home_assistant, phone):
    start(f'phones = ["notify.{phone}"]')
    client.publish("hb/office/trigger", {"key": "{{ 7*7 }}"})
    (question,) = pushed(home_assistant, phone, 1)
    assert (question["title"], question["message"]) == ("office", "What was {{ 7*7 }}?")
    assert list(buttons(question)) == [*client.wait_for("hb/office/question")["likeliest"], "Don't know"]
    home_assistant.tap("OPEN_GARAGE")
    home_assistant.tap(buttons(question)["occupied"])
    assert client.wait_for("hb/office/receipt")["status"] == "learnt"
    assert [answer["class"] for answer in client.all("hb/office/answer")] == ["occupied"]
    assert question["data"]["priority"] == "high" and client.all("hb/office/answer")[0]["by"] != "a phone"
    clear = pushed(home_assistant, phone, 2)[1]
    assert (clear["message"], clear["data"]["tag"]) == ("clear_notification", question["data"]["tag"])


def test_neither_a_restart_nor_dont_know_sends_an_old_question_again(start, client, home_assistant, phone):
    gateway = start(f'phones = ["{phone}"]')
    client.trigger(key="first")
    pushed(home_assistant, phone, 1)
    client.trigger(key="second")
    second = pushed(home_assistant, phone, 2)[1]
    assert gateway.stop() == 0
    start(f'phones = ["{phone}"]')
    home_assistant.tap(buttons(second)["Don't know"])
    assert client.wait_for("hb/office/receipt")["status"] == "skipped"
    messages = [each["message"] for each in pushed(home_assistant, phone, 3)]
    assert messages == ["What was first?", "What was second?", "clear_notification"]


@pytest.mark.stand_in
def test_a_question_about_an_earlier_stretch_than_the_last_is_pushed_too(start, client, home_assistant, phone):
    start(f'phones = ["{phone}"]')
    client.trigger(), client.trigger()
    last = client.wait_for("hb/office/question", lambda question: question["round"] > 1)
    wait_until(lambda: f"|{last['round']}|" in str(home_assistant.notifications))
    client.publish("hb/office/question", last | {"round": 1, "from": last["time"], "to": last["time"]})
    wait_until(lambda: " from " in home_assistant.notifications[-1]["message"])


def test_a_reminder_is_pushed_beside_the_question(start, client, home_assistant, phone):
    start(f'phones = ["{phone}"]')
    client.trigger(key="first"), client.publish("hb/office/reminder", {"text": "Still waiting."})
    assert {each["message"] for each in pushed(home_assistant, phone, 2)} == {"What was first?", "Still waiting."}


def test_a_refused_answer_is_told_to_the_phone(start, client, home_assistant, phone):
    start(f'phones = ["{phone}"]', 'every = "1h"\n    lockstep = true')
    client.trigger()
    (question,) = pushed(home_assistant, phone, 1)
    assert question["message"] == "What is it right now?"
    home_assistant.tap(buttons(question)["empty"].replace("empty", "a class of last year"))
    assert "was not saved: unknown class" in pushed(home_assistant, phone, 2)[1]["message"]


@pytest.mark.stand_in
def test_a_question_waits_for_home_assistant_and_a_wrong_phone_holds_up_no_other(start, client, home_assistant, phone):
    gateway = start(f'phones = ["mobile_app_sold", "{phone}"]')
    home_assistant.stop()
    gateway.wait_for_log("no link to Home Assistant")
    client.trigger()
    home_assistant.start()
    assert pushed(home_assistant, phone, 1)[0]["message"].startswith("What was it on ")
    gateway.wait_for_log("cannot notify mobile_app_sold: Service notify.mobile_app_sold not found")
    assert home_assistant.token not in gateway.log


@pytest.mark.stand_in
def test_a_push_that_home_assistant_only_logs_as_failed_is_sent_again(start, client, home_assistant, phone):
    start(f'phones = ["{phone}"]')
    home_assistant.push_fails = True
    client.trigger()
    client.wait_for("hb/office/health", lambda health: [each["kind"] for each in health["problems"]] == ["phone"])
    home_assistant.push_fails = False
    home_assistant.stop(), home_assistant.start()  # which spares the wait for the next attempt
    assert pushed(home_assistant, phone, 1)[0]["message"].startswith("What was it on ")


def test_an_entity_teaches_a_timed_task_while_it_has_a_state(start, programs, client, home_assistant):
    def is_taught(class_):
        before = programs.peek()["labels_by_class"][class_]
        client.trigger()
        client.trigger()
        return programs.peek()["labels_by_class"][class_] > before

    home_assistant.set("binary_sensor.radar", "on")
    start('answers_from = { entity = "binary_sensor.radar", map = { on = "occupied", off = "empty" } }', 'every = "1h"')
    wait_until(lambda: is_taught("occupied"))
    home_assistant.set("binary_sensor.radar", "off")
    wait_until(lambda: is_taught("empty"))
    home_assistant.set("binary_sensor.radar", "unavailable")
    wait_until(lambda: not is_taught("empty"))
    assert not is_taught("occupied")


def test_each_change_of_an_attribute_labels_the_latest_round(start, client, home_assistant):
    home_assistant.set("sensor.rig", 1, verdict="empty")
    start('answers_from = { entity = "sensor.rig", field = "verdict" }')
    round = client.trigger()["round"]
    home_assistant.set("sensor.rig", 2, verdict="empty")
    home_assistant.set("sensor.rig", 2, verdict="Occupied")
    assert client.wait_for("hb/office/receipt") == {"ok": True, "status": "learnt", "round": round}
    assert client.answer({"round": round, "class": "occupied"})["status"] == "repeated"


def checked(programs, broker, home_assistant, teaching, code):
    top = f'broker = "{broker.url}"\nweb = false\n{home_assistant.table(programs.folder)}'
    config = programs.write("gateway.toml", top, OFFICE, teaching)
    return json.loads(command("check", config, "--json", code=code))["checks"][-1]["detail"]


def test_check_lists_the_phones_and_finds_a_misspelt_name(programs, broker, home_assistant, phone):
    assert phone in checked(programs, broker, home_assistant, f'teaching.phones = ["{phone}"]', 0)
    assert f'did you mean "{phone}"' in checked(programs, broker, home_assistant, f'teaching.phones = ["{phone}x"]', 1)
    review = f'[review]\nphones = ["{phone}x"]\nurl = "/review"'
    assert "review.phones: Home Assistant has no" in checked(programs, broker, home_assistant, review, 1)
    home_assistant.set("person.someone", "home")
    teacher = 'teaching.answers_from.entity = "person.somone"'
    assert 'did you mean "person.someone"' in checked(programs, broker, home_assistant, teacher, 1)


@pytest.mark.stand_in
def test_check_says_that_taps_need_an_administrator(programs, broker, home_assistant, phone):
    home_assistant.admin = False
    assert "administrator" in checked(programs, broker, home_assistant, f'teaching.phones = ["{phone}"]', 1)


@pytest.mark.parametrize(
    ("teaching", "error"),
    [
        ('phones = ["mobile_app_a"]', "teaching.phones: needs Home Assistant's address"),
        ('phones = ["My phone"]', "teaching.phones: 'My phone' is not a notify action"),
        ('answers_from.entity = "person.a"', "teaching.answers_from.entity: needs Home Assistant's address"),
        ('answers_from = { entity = "person.a", mqtt = "a" }', 'answers_from: needs either "mqtt" or "entity"'),
        ('answers_from = { entity = "person.a", key = "id" }', "answers_from.key: is for messages about parts"),
    ],
)
def test_a_mistake_in_the_config_is_named(programs, teaching, error):
    with pytest.raises(BadInput, match=error):
        load(programs.write("gateway.toml", "home_assistant = true", OFFICE, f"teaching.{teaching}"))


@pytest.mark.parametrize(("line", "announced"), [("", True), ("discovery = false", False)])
def test_the_table_switches_discovery_on_unless_it_says_otherwise(programs, home_assistant, line, announced):
    config = load(programs.write("gateway.toml", home_assistant.table(programs.folder), line, OFFICE))
    assert config.home_assistant is announced
    assert home_assistant.token not in repr(config)
