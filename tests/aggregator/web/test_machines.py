"""All machines on one page, and one machine's chart and alarm."""

import time
from contextlib import closing

from playwright.sync_api import expect

from protocol.votes import Condition
from tests.support.fake_agent import FakeAgent
from tests.support.pages import fits, settled, tap
from tests.support.programs import DESK
from tests.support.site import Site

HOUR, DAYS = 3600, 20
MACHINE = 'classes = ["ok", "fault"]\npreset = "machine"\ndeadline = "100ms"\n'
TASKS = "".join(f"[task.{name}]\n{MACHINE}every = '1s'\n" for name in ("fan", "mill", "office"))


def wear_out(folder):
    """The machine `office` drifts from its baseline into an alarm, and rests in every third round."""
    with closing(Site(folder, time.time() - DAYS * 24 * HOUR)) as site:
        site.gateway(f"[task.office]\n{MACHINE}lockstep = true")
        motor = FakeAgent(site, "motor")
        for at in range(4 * DAYS - 1):
            distance, running = at / 12, at % 3 != 2
            level = "alarm" if distance >= 5 else "warning" if distance >= 3 else "well"
            condition = Condition(level, distance if running else 90, "shake" * (level != "well"), "high", running)
            site.world.wall_at_start += 6 * HOUR  # quicker than living through them
            site.run(1), site.trigger()
            bad = float(level == "alarm")
            motor.vote((1 - bad, bad), alarm=bad, condition=condition)
        site.run(1)


def test_the_worst_machine_comes_first_and_its_alarm_is_dealt_with(page, serve, broker, client, programs, tmp_path):
    wear_out(tmp_path)
    client.publish("room/desk", {"co2": 900}, retain=True)
    served = serve(broker, TASKS)
    programs.agent(broker, DESK.replace('"office"', '"mill"'))
    page.set_extra_http_headers({"X-Remote-User-Display-Name": "night shift"})
    page.goto(served.url)
    page.get_by_role("link", name="Machines").tap()
    expect(page.locator(".machine .standing")).to_have_text(["Alarm", "Cannot be seen", "Commissioning"])
    expect(page.locator("#machine-mill")).to_contain_text("of its baseline is learnt")
    expect(page.locator("#machine-office")).to_contain_text("Agent motor is offline")
    expect(page.locator("#machine-office polyline")).to_be_visible()
    assert fits(page)
    tap(page, "#machine-office", "Acknowledge")
    settled(page, "Acknowledged")

    page.get_by_role("link", name="office").tap()
    expect(page.locator("#wear")).to_contain_text("shake was high, by 6.5")
    heights = [float(point.split(",")[1]) for point in page.locator("#wear polyline").get_attribute("points").split()]
    assert len(heights) > 40 and heights == sorted(heights, reverse=True)
    assert fits(page)
    page.get_by_text("Shelve its alarm").tap()
    page.get_by_label("Tell nobody for").select_option("1h")
    tap(page, "#shelve", "Shelve")
    settled(page, "Shelved")
    assert client.all("hb/office/answer")[-1]["for"] == "1h"
    expect(page.get_by_role("button", name="Unshelve")).to_be_visible()
    tap(page, "#machine", "It was repaired")
    settled(page, "Noted as repaired")
    assert not served.ask("/api/tasks/office").json["alarm"]["active"]

    page.get_by_text("History").tap()
    expect(page.locator("#alarm-history tr").first).to_contain_text("Repaired by night shift")
    tap(page, "#alarm-history", "Undo")
    expect(page.locator("#machine .standing")).to_have_text("Alarm")
    expect(page.locator("#alarm-history button")).to_have_count(0)
