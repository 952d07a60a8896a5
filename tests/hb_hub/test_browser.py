"""The hub's pages in Chromium, at a phone's width."""

import random
import time
from contextlib import closing

from playwright.sync_api import expect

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
    page.get_by_text("Something else").click()  # which decides each round by itself, and keeps the edited classes
    page.get_by_label("Name", exact=True).fill("washer")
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
    page.get_by_label("Wait before a change").fill("soon")
    page.get_by_label("Budget").select_option("3/day")
    page.get_by_role("button", name="Save").click()
    expect(notice).to_contain_text("Saved")
    page.get_by_role("button", name="Apply").click()  # what was typed there has outlasted the other change
    expect(notice).to_contain_text("Nothing was changed: Wait before a change of state: ")
    page.get_by_text("Choose a teacher").click()
    page.locator("#teacher").get_by_text("Washer plug power").click()
    page.get_by_label("It is idle when").fill("0")
    page.get_by_role("button", name="Use this teacher").click()
    expect(notice).to_contain_text("from that teacher")
    assert hub.table("gateway.toml")["task"]["washer"]["teaching"] == {"answers_from": POWER | {"map": {"0": "idle"}}}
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


def record_washes(home_assistant, washes, minutes=300):
    """Each wash is from and to so many minutes ago. Returns the time."""
    now, draw = time.time(), random.Random(0)
    for ago in range(minutes, 0, -2):
        power = draw.uniform(400, 1900) if any(end < ago <= start for start, end in washes) else draw.uniform(0, 3)
        plug = {"unit_of_measurement": "W", "device_class": "power", "friendly_name": "Washer power"}
        home_assistant.set("sensor.plug", f"{power:.1f}", now - ago * MINUTE, **plug)
    return now


def test_stretches_marked_on_the_history_give_a_sensor_that_works_at_once(page, hub_at_home, broker, home_assistant):
    hub, now = hub_at_home, record_washes(home_assistant, [(240, 180), (20, 0)])
    outside = [{"class": "idle", "from": now + 1000, "to": now + 2000}]
    assert "outside the history" in hub.create(sensors=[{"entity": "sensor.plug"}], marks=outside, status=400)["error"]

    page.goto(f"{hub.url}/new")
    page.get_by_text("An appliance").click()
    page.get_by_role("button", name="Remove this class").last.click()
    source(page, "sensor.plug").click()
    drag(page, now - 290 * MINUTE, now - 100 * MINUTE)
    page.locator("#brushes").get_by_text("running").click()
    drag(page, now - 240 * MINUTE, now - 180 * MINUTE)  # over the middle of the first
    page.get_by_label("Class 2").fill("washing")
    page.get_by_text("Something else").click()
    page.get_by_label("Name", exact=True).fill("washer")
    page.route("**/api/hub/history", lambda route: route.abort())
    page.reload()
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    expect(page.locator("#marks bdi")).to_have_text(["idle", "washing", "idle"])
    assert fits(page)
    page.get_by_role("button", name="Create the task").click()
    expect(page.locator("#create")).to_contain_text("Learning from the history: ")
    page.reload()

    expect(page.locator("#notice")).to_contain_text("It has learnt from")
    expect(page.locator("#decision")).to_contain_text("washing")
    assert min(hub.status()["labels_by_class"].values()) >= 10
    home_assistant.set("sensor.plug", 1.5, unit_of_measurement="W")
    with closing(Client(broker)) as client:
        wait_until(lambda: client.trigger("washer")["class"] == "idle")
    assert not [*hub.folder.glob(".learning*")]


def test_a_house_is_set_up_with_one_press_and_shown_its_history_later(page, hub_at_home, client, home_assistant):
    hub, now = hub_at_home, record_washes(home_assistant, [(560, 500), (240, 180)], 600)
    home_assistant.set("sensor.lamp", 9, now - 600 * MINUTE, device_class="power", unit_of_measurement="W")
    for entity, kind, area in (("a", "motion", "Office"), ("b", "door", "Office"), ("c", "occupancy", "Hall")):
        home_assistant.set(f"binary_sensor.{entity}", "off", device_class=kind)
        home_assistant.areas[f"binary_sensor.{entity}"] = area
    page.goto(hub.url)
    page.get_by_role("link", name="Set up the house").click()
    expect(page.locator("#house")).to_contain_text("Washer power shows 2 cycles")
    page.get_by_label("Create hall").uncheck()
    assert fits(page)
    page.get_by_role("button", name="Create 2 tasks").click()
    expect(page.locator(".tile")).to_have_count(2)
    sensors = {name: list(table["sensor"]) for name, table in hub.table("agent.toml")["agent"].items()}
    assert sensors == {"office": ["a", "b", "hour"], "washer": ["plug"]}
    assert [each["task"]["name"] for each in hub.ask("/api/hub/proposals?start=room").json["proposals"]] == ["hall"]

    assert client.answer({"round": client.trigger("washer")["round"], "class": "finished"}, "washer")["ok"]
    page.goto(f"{hub.url}/tasks/washer/settings")
    page.get_by_text("Mark more history").click()
    page.locator("#brushes").get_by_text("running").click()
    drag(page, now - 240 * MINUTE, now - 180 * MINUTE)
    assert fits(page)
    page.get_by_role("button", name="Teach these stretches").click()
    expect(page.locator("#notice")).to_contain_text("It has learnt from")
    expect(page.locator("#marks li")).to_have_count(0)
    hub.change("mark-history", marks=[{"class": "idle", "from": now - 400 * MINUTE, "to": now - 300 * MINUTE}])
    labels = hub.status()["labels_by_class"]
    assert labels["finished"] == 1 and min(labels["idle"], labels["running"]) >= 5


def test_a_phone_that_is_ticked_gets_the_questions(page, hub_at_home, client, home_assistant):
    hub, phone, _ = hub_at_home, home_assistant.add_phone("pixel_7"), home_assistant.add_phone("tablet")
    hub.create()
    page.goto(f"{hub.url}/tasks/washer/settings")
    page.get_by_label("pixel 7").check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#notice")).to_contain_text("Saved")
    client.publish("hb/washer/set", {"budget": "all"})
    wait_until(lambda: decision_at(client, 500) and home_assistant.notifications)
    assert {each["phone"] for each in home_assistant.notifications} == {phone}
