"""Finding a wrong stretch on the timeline with a finger, and correcting it."""

import json
import re
import shutil
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.pages import fits, labels_of, settled, tap
from tests.support.site import Site

HOUR = 3600
TASK = '[task.office]\nclasses = ["empty", "occupied"]\nevery = "5m"\nbudget = "none"\n'
AGENT = '[agent.desk]\ntask = "office"\nsensor.co2 = { mqtt = "desk" }\n'


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """Twenty hours, taught at their start. It decided "occupied" from 16 to 12 hours ago, in the rounds `stretch`."""
    with closing(Site(tmp_path_factory.mktemp("day"), time.time() - 20 * HOUR)) as site:
        site.gateway(TASK), site.agent(AGENT)
        for co2, truth in [(400, "empty"), (900, "occupied")] * 3:
            site.publish("desk", co2), site.run(600), site.answer(truth)
        for co2, hours in ((400, 3), (900, 4), (400, 11.9)):
            site.publish("desk", co2), site.run(hours * HOUR)
        stretch = [each["round"] for each in site.all("decision")[24:] if each["class"] == "occupied"]
    return site.folder, stretch


@pytest.fixture
def day(lived, tmp_path, serve, broker):
    folder, stretch = lived
    shutil.copytree(folder / "state", tmp_path / "state")
    served = serve(broker, TASK)
    served.stretch = stretch
    return served


def point(page, hours_ago):
    strip = page.locator(".strip.tall")
    strip.scroll_into_view_if_needed()
    box = strip.bounding_box()
    assert box["height"] >= 44
    return box["x"] + box["width"] * (1 - hours_ago / 24), box["y"] + box["height"] / 2


def picked_round(page):
    return int(page.locator("#picked").get_by_role("link", name="Why?").get_attribute("href").rpartition("/")[2])


def shown(page):
    return [float(page.locator(".timeline").get_attribute(f"data-{edge}")) for edge in ("start", "end")]


def press(page, name):
    before = shown(page)
    page.locator("#timeline").get_by_role("link", name=name, exact=True).tap()
    expect(page.locator(".timeline")).not_to_have_attribute("data-start", str(before[0]))
    return [(time.time() - edge) / HOUR for edge in shown(page)]


def test_tap_zoom_step_and_correct_the_whole_stretch(page, day):
    page.goto(f"{day.url}/tasks/office")
    page.touchscreen.tap(*point(page, 14))
    expect(page.locator("#picked")).to_contain_text("It decided occupied")
    picked = picked_round(page)
    assert press(page, "Zoom in") == pytest.approx([17, 11], abs=0.4)
    assert picked_round(page) == picked

    page.get_by_label("Next round").tap()
    expect(page.locator(f'#picked a[href$="/{picked + 1}"]')).to_be_visible()
    page.keyboard.press("ArrowLeft")
    expect(page.locator(f'#picked a[href$="/{picked}"]')).to_be_visible()

    expect(page.locator("#wrong button")).to_have_text(["empty"])
    assert fits(page)
    tap(page, "#wrong", "empty")
    settled(page, "Learnt “empty” from 10 of that span's rounds")
    taught = [round for round, _ in labels_of(day)[:10]]
    assert set(taught) < set(day.stretch) and max(taught) - min(taught) > 0.8 * len(day.stretch)

    assert press(page, "Later") == pytest.approx([14, 8], abs=0.4)
    assert press(page, "Earlier") == pytest.approx([17, 11], abs=0.4)
    assert press(page, "Up to now") == pytest.approx([6, 0], abs=0.4)


def test_a_finger_marks_a_stretch_by_dragging(page, day):
    page.goto(f"{day.url}/tasks/office")
    screen = page.context.new_cdp_session(page)
    for kind, hours in (("touchStart", [12.5]), ("touchMove", [14]), ("touchMove", [15.5]), ("touchEnd", [])):
        points = [dict(zip("xy", point(page, ago), strict=True)) for ago in hours]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    tap(page, "#marked", "empty")
    settled(page, "from 10 of that span's rounds")
    assert {round for round, _ in labels_of(day)[:10]} < set(day.stretch)

    page.locator("#marked").get_by_label("From").fill("2020-01-01T10:00")
    page.locator("#marked").get_by_label("To").fill("2020-01-01T11:00")
    expect(page.locator("#marked .holds")).to_contain_text("No readings are kept from then")
    for query in ("end=0", f"end={'9' * 18}", f"at={'9' * 18}", "round=99999", "marked=5-1", "marked=x&past=-"):
        assert day.ask(f"/tasks/office?{query}").status == 200


def test_an_agent_shows_its_traces_only_if_its_config_allows(page, day, broker, programs):
    for keys, shown in (("", "it keeps its readings to itself"), ("share_traces = true", "co2 400 to 900")):
        agent = programs.agent(broker, AGENT + keys)
        programs.wait_until_online("desk")
        page.goto(f"{day.url}/tasks/office")
        expect(page.locator("#traces")).to_contain_text(shown)
        expect(page.locator(".trace")).to_have_count(1 if keys else 0)
        agent.stop()
    *_, rise, fall, _ = map(int, re.findall(r"H(\d+)", page.locator(".trace path").get_attribute("d")))
    assert [24 - 24 * column / 360 for column in (rise, fall)] == pytest.approx([16, 12], abs=0.4)
    assert programs.peek()["dropped"] == {}
    assert day.ask("/tasks/office/traces?from=9&to=1").status == 400


def test_the_overview_shows_the_state_and_an_old_round_offers_no_label(serve, broker, tmp_path):
    task = TASK.replace('every = "5m"', 'output.hold = "1h"\nteaching.keep_timed = "1h"')
    with closing(Site(tmp_path, time.time() - 5 * HOUR)) as site:
        site.gateway(task), site.agent(AGENT)
        for co2, truth in [(400, "empty"), (900, "occupied")] * 4:
            site.publish("desk", co2), site.run(60), site.trigger(), site.answer(truth)
        for co2 in (400, 400, 400, 900):
            site.publish("desk", co2), site.run(1.1 * HOUR)
            latest = site.trigger()
        assert (latest["class"], site.last("state")) == ("occupied", "empty")
    served = serve(broker, task)
    tile = " ".join(re.sub("<.*?>", "", served.ask("/").text).split())
    assert "empty The latest round said occupied" in tile
    old, new = (served.ask(f"/tasks/office/rounds/{latest['round'] - back}").text for back in (2, 0))
    assert "cannot be labelled" in old and "data-answer" not in old and "data-answer" in new


def test_long_class_names_leave_the_figures_in_view(page, serve, broker, tmp_path):
    names = ["Oberflaechenbeschaedigung_an_der_Dichtflaeche_links_aussen", "w" * 60, "to be measured again by hand"]
    task = f"[task.office]\nclasses = {json.dumps(names)}\n"
    with closing(Site(tmp_path, time.time() - HOUR)) as site:
        site.gateway(task), site.agent(AGENT)
        for at, name in enumerate(names):
            site.publish("desk", at), site.trigger(f"part-{at}"), site.answer(name)
    served = serve(broker, task)
    for path in ("/", "/tasks/office/rounds/3", "/tasks/office?round=3"):
        page.goto(served.url + path)
        assert fits(page)
    assert page.locator("#confusion .scroll").evaluate("table => table.scrollWidth <= table.clientWidth")
    assert [button.bounding_box()["width"] > 250 for button in page.locator("#now button").all()] == [True] * 3
