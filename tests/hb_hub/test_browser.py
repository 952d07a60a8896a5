"""The hub's pages in Chromium, at a phone's width."""

import os
import random
import time
from contextlib import closing
from datetime import datetime

from playwright.sync_api import expect

from aggregator.web.gateway import SLIP
from tests.support.client import Client
from tests.support.hub import DOOR, POWER, decision_at
from tests.support.waiting import wait_until

MINUTE = 60
MARKUP = "<img src=x onerror=alert(1)>"


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def source(page, title):
    return page.locator(".source").filter(has_text=title)


def test_from_an_empty_folder_to_a_taught_task_that_is_there_after_a_restart(page, hub, client):
    client.publish(POWER["mqtt"], {"power": 0.5, "linkquality": 90})
    page.goto(hub.url)
    held = []
    page.route("**/new-task.js", lambda route: held.append(route))  # a slow line, on which the first tap comes first
    page.get_by_role("link", name="New task").click()
    page.get_by_text("An appliance").click()
    held[0].continue_()
    page.get_by_role("button", name="Remove this class").last.click()
    page.get_by_role("searchbox").fill("washer pow")
    client.publish(POWER["mqtt"], {"power": 0.7})
    expect(page.locator(".source")).to_have_count(1)
    expect(source(page, "Washer plug power")).to_contain_text("0.7")
    source(page, "Washer plug power").click()
    assert fits(page)
    page.get_by_role("button", name="Create the task").click()

    expect(page).to_have_url(f"{hub.url}/tasks/washer")
    for power, name in ((None, "idle"), (500, "running")):  # the first value was sent before the task was made
        if power:
            client.publish(POWER["mqtt"], {"power": power})
            decided = datetime.fromisoformat(hub.status()["decision"]["time"]).timestamp()
            wait_until(lambda at=decided: time.time() > at + 1 + SLIP)  # a tap any sooner would correct the first
        page.locator("#now").get_by_role("button", name=name).click()
        expect(page.locator("#toast")).to_contain_text(f"Learnt “{name}”")
    expect(page.locator("#decision")).to_contain_text("has since been labelled running")
    hub.wait_until_learnt()

    assert hub.process.stop() == 0
    page.goto(hub.start().url)  # with no --broker: the folder remembers it
    expect(page.locator(".tile")).to_contain_text("2 labels")
    for power, name in ((0.6, "idle"), (480, "running")):
        assert decision_at(client, power)["class"] == name
        expect(page.locator(".tile .verdict")).to_contain_text(name)


def test_each_setting_can_be_changed_and_a_refusal_says_why(page, hub, client):
    hub.create()
    hub.teach(client, [(0, "idle"), (500, "running")])
    client.publish(DOOR["mqtt"], {"contact": MARKUP}, retain=True)
    page.goto(f"{hub.url}/tasks/washer")
    page.get_by_role("link", name="Settings").click()
    notice = page.locator("#notice")

    page.get_by_text("Add sensors").click()
    expect(source(page, "Washer door contact")).to_contain_text(MARKUP)
    source(page, "Washer door contact").click()
    page.locator("#add").click()
    expect(notice).to_contain_text("Added")
    page.get_by_role("button", name="Remove washer_plug_power").click()
    expect(notice).to_contain_text("Removed")
    assert hub.table("agent.toml")["agent"]["washer"]["sensor"] == {"washer_door_contact": DOOR}

    expect(page.locator("[inert]")).to_have_count(0)
    for name, outcome in (("idle", "Nothing was changed"), (MARKUP, "with all its labels")):
        page.get_by_label("The name of running").fill(name)
        page.keyboard.press("Enter")
        expect(notice).to_contain_text(outcome)
    assert hub.status()["labels_by_class"] == {"idle": 1, MARKUP: 1}

    expect(page.locator("[inert]")).to_have_count(0)
    page.get_by_label("Budget").select_option("3/day")
    page.get_by_role("button", name="Save").click()
    expect(notice).to_contain_text("Saved")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    assert (hub.table("gateway.toml")["task"]["washer"]["budget"], hub.status()["paused"]) == ("3/day", True)
    assert fits(page)

    page.get_by_role("button", name="Back up all tasks").click()
    expect(notice).to_contain_text("backed up")
    [backup] = hub.folder.glob("backups/all-*")
    assert {"gateway.toml", "agent.toml", "tasks", "agents"} <= {path.name for path in backup.rglob("*")}
    expect(page.locator("[inert]")).to_have_count(0)

    page.locator("#removal button").click()
    page.get_by_role("button", name="Cancel").click()
    assert "task" in hub.table("gateway.toml")
    page.locator("#removal button").click()
    page.get_by_role("button", name="Yes, remove").click()
    expect(notice).to_contain_text("Its backup is in")
    expect(page.get_by_role("link", name="New task")).to_be_visible()


def drag(page, start, end):
    chart = page.locator("#chart svg")
    chart.scroll_into_view_if_needed()
    box, (left, right) = chart.bounding_box(), (float(chart.get_attribute(f"data-{end}")) for end in ("from", "to"))
    for at, act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + box["width"] * (at - left) / (right - left), box["y"] + 50)
        act()


def test_stretches_marked_on_the_history_give_a_sensor_that_works_at_once(page, unstarted, broker, home_assistant):
    now, draw = time.time(), random.Random(0)
    for ago in range(300, 0, -2):  # it runs from 240 to 180 minutes ago, and from 20 minutes ago
        power = draw.uniform(400, 1900) if 180 < ago <= 240 or ago <= 20 else draw.uniform(0, 3)
        home_assistant.set("sensor.plug", f"{power:.1f}", now - ago * MINUTE, unit_of_measurement="W")
    token = {"HB_HOME_ASSISTANT_TOKEN": home_assistant.token}
    hub = unstarted.start("--broker", broker.url, "--home-assistant", home_assistant.url, env=os.environ | token)
    outside = [{"class": "idle", "from": now + 1000, "to": now + 2000}]
    assert "outside the history" in hub.create(sensors=[{"entity": "sensor.plug"}], marks=outside, status=400)["error"]

    page.goto(f"{hub.url}/new")
    page.get_by_text("An appliance").click()
    page.get_by_role("button", name="Remove this class").last.click()
    source(page, "sensor.plug").click()
    drag(page, now - 290 * MINUTE, now - 100 * MINUTE)
    page.locator("#brushes").get_by_text("running").click()
    drag(page, now - 240 * MINUTE, now - 180 * MINUTE)  # over the middle of the first
    expect(page.locator("#marks bdi")).to_have_text(["idle", "running", "idle"])
    page.get_by_label("Class 2").fill("washing")
    assert fits(page)
    page.get_by_role("button", name="Create the task").click()

    expect(page.locator("#notice")).to_contain_text("It has learnt from")
    expect(page.locator("#decision")).to_contain_text("washing")
    assert min(hub.status()["labels_by_class"].values()) >= 10
    home_assistant.set("sensor.plug", 1.5, unit_of_measurement="W")
    with closing(Client(broker)) as client:
        wait_until(lambda: client.trigger("washer")["class"] == "idle")
    assert not [*hub.folder.glob(".learning*")]


def test_a_phone_that_is_ticked_gets_the_questions(page, unstarted, broker, client, home_assistant):
    phone, _ = home_assistant.add_phone("pixel_7"), home_assistant.add_phone("tablet")
    token = {"HB_HOME_ASSISTANT_TOKEN": home_assistant.token}
    hub = unstarted.start("--broker", broker.url, "--home-assistant", home_assistant.url, env=os.environ | token)
    hub.create()
    page.goto(f"{hub.url}/tasks/washer/settings")
    page.get_by_label("pixel 7").check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notice")).to_contain_text("Saved")
    client.publish("hb/washer/set", {"budget": "all"})
    wait_until(lambda: decision_at(client, 500) and home_assistant.notifications)
    assert {each["phone"] for each in home_assistant.notifications} == {phone}
