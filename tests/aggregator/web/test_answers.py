"""The page neither loses nor misplaces an answer."""

from contextlib import closing
from datetime import datetime

import pytest
from playwright.sync_api import expect

from tests.support.pages import labels_of, settled, tap
from tests.support.programs import DESK, OFFICE
from tests.support.relay import Relay
from tests.support.waiting import wait_until

TASK = "/tasks/office"


def label_count(served):
    return served.ask(f"/api{TASK}").json["labels"]


def test_a_broker_cut_in_the_middle_of_an_answer_and_of_its_undo(new_phone, serve, broker, client, programs):
    page = new_phone(retries_too=True)
    with closing(Relay(broker)) as relay:
        served = serve(relay, OFFICE.replace("30s", "3s"))
        client.publish("room/desk", {"co2": 900}, retain=True)
        programs.agent(broker)
        programs.wait_until_online("desk")
        asked = client.trigger()["round"]
        page.goto(served.url + TASK)

        relay.cut_at = b"hb/office/receipt\x00"
        tap(page, ".question", "occupied")
        wait_until(lambda: relay.is_cut)
        settled(page, "“occupied” is not confirmed yet")
        assert labels_of(served) == [(asked, "occupied")]
        page.reload()
        settled(page, "no link to the broker")
        relay.mend()
        settled(page, "Learnt “occupied”")
        sent = client.all("hb/office/answer")
        assert len(sent) > 1 and all(each == sent[0] for each in sent) and sent[0]["id"]

        relay.cut()
        tap(page, "#toast", "Undo")
        settled(page, "Undo is not confirmed yet")
        relay.mend()
        settled(page, "Undone")
        assert (labels_of(served), label_count(served)) == ([(asked, None)], 2)
        page.reload()
        expect(page.locator(".question")).to_have_count(1)


def test_answers_given_without_a_network_go_in_order_and_a_refusal_stays_in_view(new_phone, office, client):
    page = new_phone(retries_too=True)
    first, second = (client.trigger(key=key)["round"] for key in ("first", "second"))
    page.set_viewport_size({"width": 1200, "height": 800})
    page.goto(office.url + TASK)
    page.get_by_text("A past span").tap()
    expect(page.locator("#span .holds")).to_contain_text("no label")
    page.context.set_offline(True)
    expect(page.locator("#lost")).to_be_visible()
    for _ in range(2):
        tap(page, f"#question-{first}-office", "empty")
        settled(page, "“empty” is not confirmed yet")
    page.get_by_label("From").fill("2020-01-01T10:00"), page.get_by_label("To", exact=True).fill("2020-01-01T11:00")
    tap(page, "#span", "empty")
    settled(page, "2 answers are not confirmed")
    tap(page, f"#question-{second}-office", "Don't know")
    settled(page, "3 answers are not confirmed")
    tap(page, "#toast", "Undo")
    settled(page, "4 answers are not confirmed")
    client.trigger(key="third")
    page.context.set_offline(False)
    settled(page, "Undone")
    expect(page.locator("#toast")).to_contain_text("Not saved: no readings are kept from that span")
    assert labels_of(office) == [(first, "empty")]
    expect(page.locator(f"#question-{second}-office")).to_be_visible()


@pytest.mark.parametrize("second", ["occupied", "empty"])
def test_of_two_phones_each_undoes_only_its_own_answer(new_phone, office, client, second):
    asked = client.trigger()["round"]
    one, other = new_phone(), new_phone()
    one.goto(office.url), other.goto(office.url)
    other.route(f"{office.url}/?*", lambda route: route.abort())  # it has not yet seen that the question is answered
    tap(one, ".question", "occupied")
    settled(one, "Learnt “occupied”")
    tap(other, ".question", second)
    settled(other, "already had that" if second == "occupied" else "Somebody had answered otherwise")

    tap(one, "#toast", "Undo")
    settled(one, "because of another answer")
    assert labels_of(office) == [(asked, second)]
    tap(other, "#toast", "Undo")
    settled(other, "Undone")
    assert labels_of(office) == [(asked, None)]


# The second tap comes in the very moment in which the next question has taken the place of the first.
TAP_AGAIN = """([x, y]) => new MutationObserver((_, observer) => {
    if (document.querySelector(".question h3").textContent.trim() !== "older") return;
    observer.disconnect();
    const button = document.elementFromPoint(x, y).closest("button");
    window.tappedAgain = button.dataset.answer;
    button.dispatchEvent(new MouseEvent("click", {bubbles: true, detail: 1}));
}).observe(document.querySelector("main"), {subtree: true, childList: true})"""


@pytest.mark.parametrize("by_another", [False, True], ids=["a double tap", "answered elsewhere just before the tap"])
def test_a_tap_never_answers_the_question_that_has_just_come(new_phone, office, client, by_another):
    page = new_phone(hurry=False)
    older, newer = (client.trigger(key=key)["round"] for key in ("older", "newer"))
    page.goto(office.url + TASK)
    button = page.locator(".question").get_by_role("button", name="occupied")
    button.evaluate("button => button.scrollIntoView({block: 'center'})")
    box = button.bounding_box()
    middle = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
    page.evaluate(TAP_AGAIN, middle)
    client.answer({"round": newer, "class": "occupied"}) if by_another else page.mouse.dblclick(*middle)
    assert f'"round": {older}' in wait_until(lambda: page.evaluate("window.tappedAgain"))
    tap(page, ".question", "empty")
    settled(page, "Learnt “empty” for older")
    assert (labels_of(office), label_count(office)) == ([(older, "empty"), (newer, "occupied")], 2)


def test_it_labels_the_part_that_it_names_and_finds_others(page, serve, broker, client, programs):
    served = serve(broker, OFFICE + 'every = "1h"\nteaching.answers = "now"')
    client.publish("room/desk", {"co2": 900}, retain=True)
    programs.agent(broker)
    programs.wait_until_online("desk")
    client.wait_for("hb/office/decision")
    rounds = {key: client.trigger(key=key)["round"] for key in ("A-1", "A-10", "B_2%", "A-11")}
    page.goto(served.url + TASK)
    expect(page.locator("#now h3")).to_contain_text("A-11")
    page.route(f"{served.url}{TASK}*", lambda route: route.abort())
    client.trigger(key="unseen")
    tap(page, "#now", "empty")
    settled(page, "Learnt “empty” for A-11")
    page.unroute_all()

    for text, found in (("a-1", ["A-11", "A-10", "A-1"]), ("%", ["B_2%"]), ("C", []), (" A-1 ", ["A-1"])):
        page.get_by_label("Find a part").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator(".found h3")).to_have_text(found)
        expect(page.get_by_text("No stored round has")).to_have_count(0 if found else 1)
    tap(page, ".found", "occupied")
    settled(page, "Learnt “occupied” for A-1")
    assert labels_of(served) == [(rounds["A-1"], "occupied"), (rounds["A-11"], "empty")]


def test_right_now_tells_of_stale_sensors_and_shows_the_warning(page, serve, broker, client, programs):
    served = serve(broker, OFFICE.replace('"all"', '"none"') + 'every = "1s"')
    sensors = 'sensor.lux = { mqtt = "room/lux", max_age = "2s" }'
    programs.agent(broker, DESK + sensors)
    programs.wait_until_online("desk")
    page.goto(served.url + TASK)
    expect(page.locator("#now")).to_contain_text("No agent can learn from the latest round")
    tap(page, "#now", "empty")
    settled(page, "Saved “empty”. No agent can learn from this answer")

    client.publish("room/lux", 30), client.publish("room/desk", {"co2": 900})
    expect(page.locator("#now")).to_contain_text("an old value, or none, of lux (last heard")


def test_a_span_shows_while_it_runs_and_stop_and_undo_end_it(new_phone, office, client):
    client.trigger()
    one, other = new_phone(), new_phone()
    one.goto(office.url + TASK), other.goto(office.url)
    one.get_by_text("From now on").tap()
    tap(one, "#ahead", "occupied")
    settled(one, "until the span ends")
    span = wait_until(lambda: office.ask(f"/api{TASK}").json["span"])
    assert (datetime.fromisoformat(span["to"]) - datetime.fromisoformat(span["from"])).seconds == 20 * 60
    expect(other.locator(".running")).to_contain_text("Labelling occupied")
    tap(one, "#toast", "Undo")
    expect(other.locator(".running")).to_have_count(0)

    client.answer({"class": "empty", "for": "1h"})
    expect(one.locator(".running")).to_contain_text("empty")
    tap(one, ".running", "Stop")
    settled(one, "Stopped")
    expect(one.locator(".running")).to_have_count(0)


def test_a_span_says_what_it_will_replace(page, office, client):
    rounds = [client.trigger()["round"] for _ in range(4)]
    for round, truth in zip(rounds, ("empty", "empty", "occupied", "empty"), strict=True):
        client.answer({"round": round, "class": truth})
    client.answer({"withdraw": True})
    before = labels_of(office)
    page.goto(office.url + TASK)
    page.get_by_text("A past span").tap()
    expect(page.locator("#span .holds")).to_contain_text(
        "It holds 2 labels of empty and 1 label of occupied. It may label again 1 round whose label was withdrawn."
    )
    expect(page.locator("#span button small")).to_have_text(["replaces 1 label", "replaces 2 labels"])
    tap(page, "#span", "occupied")
    settled(page, "It replaced 2 labels")
    tap(page, "#toast", "Undo")
    settled(page, "Undone")
    assert labels_of(office) == before


def test_a_button_looks_held_until_the_script_that_sends_its_answer_has_come(page, office, client):
    client.trigger()
    held = []
    page.route("**/page.js", lambda route: held.append(route))
    page.goto(office.url, wait_until="commit")
    button = page.locator("#now").get_by_role("button", name="empty")
    expect(button).to_be_disabled()
    wait_until(lambda: page.title() and held)
    held[0].continue_()
    button.click()
    expect(page.locator("#toast")).to_contain_text("Learnt “empty”")
