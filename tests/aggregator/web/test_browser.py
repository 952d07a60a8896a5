"""The page in Chromium, on a real gateway, agents and broker."""

import json
import re
import urllib.request
from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from tests.support.pages import fits, labels_of, settled
from tests.support.programs import DESK, OFFICE
from tests.support.waiting import wait_until

KATHMANDU = timezone(timedelta(hours=5, minutes=45))
SCRIPT = "<script>alert(1)</script>"


def test_a_tap_reaches_a_real_agent_and_a_label_can_be_corrected(page, office, client, programs):
    page.goto(office.url)
    expect(page.get_by_text("Nothing to answer")).to_be_visible()
    asked = client.trigger()
    local = datetime.fromisoformat(asked["time"]).astimezone(KATHMANDU)
    expect(page.locator(".question h3")).to_contain_text(f"What was it at {local.hour:02}:{local:%M}")
    expect(page.locator(".tile .verdict")).to_have_text("Does not know yet")
    expect(page.locator(".tile")).not_to_contain_text("empty")

    page.locator(".question").get_by_role("button", name="occupied").click()
    settled(page, "Learnt “occupied”")
    wait_until(lambda: programs.peek()["agents"]["desk"]["labels_applied"] == 1)
    assert client.trigger()["votes"] == {"desk": "occupied"}
    expect(page.locator(".tile .verdict")).to_contain_text("occupied")

    page.get_by_role("link", name="office").click()
    expect(page.locator("#advice")).to_contain_text("No example of empty yet")
    label = page.locator(f"#label-{asked['round']}")
    label.get_by_text("Change").click()
    label.get_by_role("button", name="empty").click()
    settled(page, "Corrected to “empty”")
    expect(label.locator("summary .named")).to_have_text("empty")
    wait_until(lambda: programs.peek()["agents"]["desk"]["labels_applied"] == 2)
    assert client.trigger()["votes"] == {"desk": "empty"}

    page.get_by_role("button", name="Undo").click()
    settled(page, "Undone")
    assert labels_of(office) == [(asked["round"], "occupied")]
    assert fits(page)

    page.locator(".strip.tall").click(position={"x": 5, "y": 5})
    page.locator("#picked").get_by_role("link", name="Why?").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"Round {asked['round']}")
    expect(page.locator("#votes tbody tr")).to_contain_text([re.compile(r"desk.*100\s%", re.S)])


def test_keys_undo_and_teaching_unasked(page, office, client):
    first = client.trigger(key="first")["round"]
    page.set_viewport_size({"width": 1200, "height": 800})
    page.goto(f"{office.url}/tasks/office")
    second = client.trigger(key="second")["round"]
    titles = page.locator(".question h3")
    expect(titles).to_have_text(["first", "second"])  # a new one does not take the place under the finger

    page.keyboard.press("2")
    settled(page, "Learnt “occupied”")
    assert labels_of(office) == [(first, "occupied")]
    page.keyboard.press("u")
    settled(page, "Undone")
    assert labels_of(office) == [(first, None)]
    expect(titles).to_have_text(["first", "second"])
    page.keyboard.press("1")
    settled(page, "Learnt “empty”")
    page.keyboard.press("0")
    settled(page, "Skipped")
    expect(titles).to_have_count(0)
    assert labels_of(office) == [(first, "empty")]

    page.locator("#now").get_by_role("button", name="occupied").focus()
    third = client.trigger(key="third")["round"]
    expect(page.locator("#now")).to_contain_text("third")
    page.keyboard.press("Enter")  # the focus has outlasted the update
    settled(page, "Learnt “occupied”")
    assert labels_of(office) == [(third, "occupied"), (first, "empty")]

    page.get_by_text("A past span").click()
    page.locator("#span").get_by_role("button", name="empty").click()
    settled(page, "of that span's rounds")
    taught = dict(labels_of(office))
    assert (taught[first], taught[third], taught.get(second, "empty")) == ("empty", "empty", "empty")

    page.get_by_label("From").fill("2020-01-01T10:00")
    page.get_by_label("To", exact=True).fill("2020-01-01T11:00")
    expect(page.locator("#span .holds")).to_contain_text("No readings are kept from then")
    expect(page.locator("#span button")).to_have_count(0)


def test_an_agent_goes_offline_and_then_the_gateway(page, office, client):
    client.trigger()
    page.goto(f"{office.url}/tasks/office")
    expect(page.locator("#agent-desk .state")).to_have_text("online")
    office.agent.kill()
    expect(page.locator("#agent-desk .state")).to_have_text("offline")
    expect(page.locator("#problems")).to_contain_text("desk is offline")

    assert office.process.stop() == 0
    expect(page.get_by_role("alert")).to_contain_text("Connection lost")
    page.keyboard.press("1")
    settled(page, "The gateway did not reply")


def test_names_and_keys_stay_text(page, serve, broker, client, programs):
    task, agent, odd = "a <b> & 'c' 50%?", '<img src=x onerror="alert(1)">', "<i>'\"&" + "w" * 50
    served = serve(broker, OFFICE.replace("office", json.dumps(task)).replace('"empty"', json.dumps(odd)))
    client.publish("room/desk", {"co2": 900}, retain=True)
    programs.agent(broker, DESK.replace(".desk", f".{json.dumps(agent)}").replace('"office"', json.dumps(task)))
    programs.wait_until_online(agent, task=task)
    page.goto(served.url)
    client.trigger(task, SCRIPT)
    expect(page.locator(".question h3")).to_have_text(SCRIPT)
    page.keyboard.press("1")
    settled(page, f"Learnt “{odd}”")

    for link in (task, "Why this decision?", "Tasks"):
        page.get_by_role("link", name=link).click()
        for text in (SCRIPT, agent, odd):
            expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main :is(script, img, b, i)")).to_have_count(0)
        assert fits(page)


def test_a_first_visit_behind_a_token(page, serve, broker, programs):
    programs.write("token", "correct horse battery\n")
    served = serve(broker, top='web_token_file = "token"')
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{served.url}/tasks/office")
    for token, then in (("a wrong guess", "That is not the token"), ("correct horse battery", "Next: add an agent")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(then)
    assert page.url == f"{served.url}/tasks/office"
    assert f'broker = "{broker.url}"' in page.locator("#steps").inner_text()
    assert fits(page)
    assert all(url.startswith(served.url) for url in requested)

    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_the_live_demo_can_be_taught(page, programs):
    demo = programs.start("hb-lab", "demo", "--live")
    demo.wait_for_log("Ctrl-C")
    assert "simulated" in demo.log
    address = re.search(r"http://\S+", demo.log)[0]
    page.goto(address)
    expect(page.locator(".question h3").first).to_contain_text(re.compile("body|people"))
    expect(page.get_by_role("heading", level=1)).to_contain_text("simulated")
    page.keyboard.press("1")
    settled(page, "Learnt “empty”")
    demo.stop()
    with pytest.raises(OSError):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address, timeout=30)
