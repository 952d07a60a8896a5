"""The review in the hub, on a phone and by keyboard."""

import re
import time
from contextlib import closing
from datetime import datetime

import pytest
from playwright.sync_api import expect

from aggregator.store import MIGRATIONS, TaskStore, path_of
from hb_runtime.environment import Environment
from tests.support.pages import fits, settled, tap
from tests.support.site import Site

MINUTE = 60
TASK = '[task.{0}]\nclasses = ["idle", "running"]\npreset = "appliance"\nbudget = "none"\n'
AGENT = '[agent.{0}]\ntask = "{0}"\nsensor.power = {{ mqtt = "plug" }}\n'
TASKS, AGENTS = ("".join(map(text.format, ("washer", "dryer"))) for text in (TASK, AGENT))


def ask_about(path, start, end):
    """Whichever stretches the gateway would find doubtful, this one is asked about."""
    store = TaskStore(Environment(print).database(path, MIGRATIONS))
    with closing(store.db), store.durably():
        round = store.latest_round_by((start + end) / 2)
        round.why, round.open_until, round.detail.stretch, round.detail.guess = "exploring", 1e6, (start, end), 1
        store.open_question(round)


@pytest.fixture
def house(unstarted, broker, home_assistant):
    """Two appliances that have each run once. The dryer's plug is by now an entity, with a record of its own."""
    began = time.time() // MINUTE * MINUTE - 200 * MINUTE
    unstarted.folder.mkdir()
    with closing(Site(unstarted.folder, began)) as site:
        site.gateway(TASKS), site.agent(AGENTS)
        for minute in range(195):
            site.publish("plug", (400 if 60 <= minute < 150 else 1) + minute % 3), site.run(MINUTE)
    for task in ("washer", "dryer"):
        ask_about(path_of(unstarted.folder / "state", task), began + 60 * MINUTE, began + 150 * MINUTE)
    for minute, power in ((0, 2), (100, 2200), (100.1, 2)):
        home_assistant.set("sensor.dryer", power, began + minute * MINUTE)
    top = f'broker = "{broker.url}"\n{home_assistant.table(unstarted.folder)}'
    (unstarted.folder / "gateway.toml").write_text(top + TASKS)
    (unstarted.folder / "agent.toml").write_text(
        top + 'entity = "sensor.dryer"'.join(AGENTS.rsplit('mqtt = "plug"', 1))
    )
    return unstarted.start()


def edges(message):
    return [datetime.fromisoformat(message[edge]).timestamp() for edge in ("from", "to")]


def places(page):
    return page.locator(".question button").evaluate_all(
        "all => all.map((each) => each.getBoundingClientRect().y + scrollY)"
    )


def test_a_stretch_is_confirmed_or_corrected_and_buttons_keep_their_places(page, house, client):
    def labelled(task):
        labels = house.ask(f"/api/tasks/{task}/labels").json["labels"]
        return [(datetime.fromisoformat(each["time"]).timestamp(), each["class"]) for each in labels if each["class"]]

    [asked] = house.ask("/api/tasks/washer/questions").json["questions"]
    page.goto(house.url)
    expect(page.locator("#task-washer")).to_contain_text("Learning")
    assert "Answer its questions" in house.ask("/tasks/washer").text
    page.get_by_role("link", name="Review").first.tap()
    washer, dryer = (f'.question[data-mark$="/{task}"]' for task in ("washer", "dryer"))
    expect(page.locator(f"{washer} h2")).to_have_text(re.compile(r"washer, .*\d:\d\d to \d+:\d\d:\s+running\?"))
    expect(page.locator(f"{washer} .traces")).to_contain_text("power 1 to 402")
    expect(page.locator(f"{dryer} .traces")).to_contain_text("power 2 to 2200")
    assert fits(page)
    before = places(page)

    end = page.locator(washer).get_by_label("End")
    box, low, high = end.bounding_box(), *(int(end.get_attribute(name)) for name in ("min", "max"))
    start, stop = edges(asked)
    xs = [box["x"] + 16 + (box["width"] - 32) * (wall - low) / (high - low) for wall in (stop, stop - 900, stop - 1800)]
    screen = page.context.new_cdp_session(page)
    for kind, at in (("touchStart", xs[:1]), ("touchMove", xs[1:2]), ("touchMove", xs[2:]), ("touchEnd", [])):
        screen.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": box["y"] + 22} for x in at]}
        )
    tap(page, washer, "idle")
    settled(page, "“idle”")
    assert edges(client.all("hb/washer/answer")[-1]) == pytest.approx([start, stop - 1800], abs=90)
    tap(page, washer, "running")
    settled(page, "“running”")
    expect(page.locator(f"{washer} [aria-pressed]")).to_contain_text("running")
    assert {name for wall, name in labelled("washer") if wall < stop - 1900} == {"running"}
    assert places(page) == before

    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("y")
    expect(page.locator("#review-end")).to_contain_text("Nothing is left")
    assert {name for _, name in labelled("dryer")} == {"running"}
    settled(page, "“running”"), page.keyboard.press("u"), settled(page, "Undone")
    page.reload()
    expect(page.locator(".question")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    for key in ("Tab", "ArrowLeft", "ArrowLeft", "2"):
        page.keyboard.press(key)
    settled(page, "“running”")
    assert edges(client.all("hb/dryer/answer")[-1]) == [start - 120, stop]
