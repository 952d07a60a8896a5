"""Asking why, over a real broker: on a phone's screen, through the API and with the command."""

import json

from playwright.sync_api import expect

from tests.support.commands import command
from tests.test_why import PRESS, Press, agent

AGENTS = agent("bearing", "heat", "shake", "<b>hum") + agent("hall", "lux", "damp")


def test_the_page_the_api_and_the_command_name_the_planted_cause(page, site, serve, broker, programs):
    site.gateway(PRESS)
    site.agent(AGENTS)
    press = Press(site, ["heat", "shake", "<b>hum", "lux", "damp"])
    press.teach(120)
    number = press.part(True)["round"]
    site.close()
    served = serve(broker, PRESS)
    running = programs.agent(broker, AGENTS)
    programs.wait_until_online("bearing", "hall", task="press")

    page.goto(f"{served.url}/tasks/press")
    expect(page.locator("#sensors tbody tr").first).to_contain_text("shake")
    expect(page.locator("#sensors tbody tr", has_text="<b>hum")).to_contain_text("%")
    page.get_by_role("link", name="Why this decision?").click()
    expect(page.locator("#why dt")).to_have_text(["shake"])
    expect(page.locator("#why h3")).to_contain_text(["bearing drove it"])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    why = served.ask(f"/api/tasks/press/rounds/{number}/why").json
    assert why["class"] == "worn" and why["agents"]["bearing"]["sensors"]["shake"] > 0.75
    overall = served.ask("/api/tasks/press/sensors").json["agents"]
    assert json.loads(command("why", "--json", folder=programs.folder)) == why | {"overall": overall}
    assert served.ask("/api/tasks/press/rounds/99999/why").status == 404
    assert "no such round" in command("why", "--key", "x", folder=programs.folder, code=1)
    assert programs.peek("press")["dropped"] == {}

    running.stop()
    assert "it is offline" in command("why", "--round", number, folder=programs.folder)
