import http.client
import json
import shutil
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.ports import free_port
from tests.support.programs import OFFICE

# The shell comes first: it opens a window for an eighth of the CPU that the whole browser takes.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
PATIENCE = 60_000  # milliseconds
# The page polls, and holds its buttons, for a fifth of the usual time. Longer timers, such as a toast's, stay.
HURRY = "const wait = setTimeout; setTimeout = (then, ms, ...rest) => wait(then, ms <= UP_TO ? ms / 5 : ms, ...rest)"


class Served:
    """A real gateway with its page, and a plain HTTP client for it."""

    def __init__(self, programs, broker, config=OFFICE, top=""):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = programs.gateway(broker, config, f'web = "127.0.0.1:{self.port}"\n{top}')
        self.process.wait_for_log("the page is at")

    def ask(self, path, body=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            body = json.dumps(body) if isinstance(body, dict) else body
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request("GET" if body is None else "POST", path, body, headers)
            reply = connection.getresponse()
            text = reply.read().decode()
        document = json.loads(text) if reply.headers["Content-Type"] == "application/json" else None
        return SimpleNamespace(status=reply.status, headers=reply.headers, text=text, json=document)


@pytest.fixture
def serve(programs):
    return lambda broker, *arguments, **options: Served(programs, broker, *arguments, **options)


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread, so it must not outlast the module that needs it."""
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, BROWSERS)), None)
        yield playwright.chromium.launch(executable_path=path, timeout=2 * PATIENCE)


@pytest.fixture
def new_phone(browser):
    """A phone's screen, in a zone that is no whole hour from UTC. A script error or a CSP violation fails the test."""
    options = {"viewport": {"width": 360, "height": 740}, "timezone_id": "Asia/Kathmandu", "locale": "en-GB"}
    errors = []
    with ExitStack() as stack:

        def opened(hurry=True, retries_too=False, **other):
            context = stack.enter_context(browser.new_context(has_touch=True, **options | other))
            context.set_default_timeout(PATIENCE)
            if hurry:
                context.add_init_script(f"{{ const UP_TO = {2000 if retries_too else 1000}; {HURRY} }}")
            page = context.new_page()
            page.on("pageerror", errors.append)
            page.on("dialog", errors.append)
            page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
            return page

        yield opened
    assert not errors


@pytest.fixture
def page(new_phone):
    return new_phone()


@pytest.fixture
def office(serve, broker, client, programs):
    served = serve(broker)
    client.publish("room/desk", {"co2": 900}, retain=True)
    served.agent = programs.agent(broker)
    programs.wait_until_online("desk")
    return served
