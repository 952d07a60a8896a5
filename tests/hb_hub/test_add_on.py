"""The add-on, with stand-ins for the Supervisor and Home Assistant.

Here its fixed addresses are moved to loopback. `scripts/test-add-on` runs the same tests on what the Dockerfile
installs, at the real addresses, and sets HB_ADD_ON to the image's command.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from hb_hub.backups import SNAPSHOT
from hb_hub.web import ingress
from protocol.release import RELEASE
from tests.support.hub import RunningHub
from tests.support.supervisor import INGRESS, Supervisor
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]
IMAGE = json.loads(os.environ.get("HB_ADD_ON", "null"))
MANIFEST = yaml.safe_load((ROOT / "config.yaml").read_text())
PASSWORD = "from-the-supervisor"


class AddOn(RunningHub):
    """Its `ask` comes from an address that is not the Supervisor's."""

    def __init__(self, programs, home_assistant):
        super().__init__(programs)
        self.port = ingress.WEB.port if IMAGE else self.port
        address, port = (ingress.SUPERVISOR, 80) if IMAGE else ("127.0.0.2", 0)
        self.supervisor = Supervisor(home_assistant, address, port, add_on=("127.0.0.1", self.port))
        self.folder.mkdir()

    def start(self, **options):
        arguments = [self.folder, "--options", self._programs.write("data/options.json", json.dumps(options))]
        moved = (
            "import hb_hub.supervisor as supervisor, hb_hub.web.ingress as ingress\n"
            f"supervisor.HOST, ingress.SUPERVISOR = {self.supervisor.host!r}, {self.supervisor.address!r}\n"
            f"ingress.WEB = ingress.Web('127.0.0.1', {self.port})"
        )
        token = {"SUPERVISOR_TOKEN": self.supervisor.token}
        command = [*IMAGE[:-1], *arguments] if IMAGE else self.command(["add-on", *arguments], moved)
        self.process = self._programs.start(*command, env=token if IMAGE else os.environ | token)
        return self.process

    def run_inside(self, command):
        programs = Path(IMAGE[0] if IMAGE else sys.executable).parent
        command = command.replace("/opt/hedged-bandits/bin", str(programs)).replace("/config", str(self.folder))
        subprocess.run(shlex.split(command), check=True)

    def through_ingress(self, path, body=None, **headers):
        return RunningHub.ask(self.supervisor, INGRESS + path, body, **headers)


@pytest.fixture
def add_on(programs, home_assistant, mosquitto):
    passwords = mosquitto.folder / "passwords"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "addons", PASSWORD], check=True)
    mosquitto.start(f"password_file {passwords}")
    made = AddOn(programs, home_assistant)
    login = {"username": "addons", "password": PASSWORD}
    made.supervisor.mqtt = {"host": mosquitto.host, "port": mosquitto.port, "ssl": False, "protocol": "3.1.1", **login}
    with closing(made.supervisor):
        yield made


def test_a_task_is_made_and_taught_inside_home_assistants_frame(page, add_on, home_assistant, programs):
    home_assistant.set("binary_sensor.desk", "on", friendly_name="Desk motion")
    add_on.start().wait_for_log("the page is at")
    page.goto(f"http://{add_on.supervisor.host}/panel")
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="New task").click()
    frame.get_by_text("A room").click()
    frame.get_by_label("Name", exact=True).fill("anyone in?")
    frame.get_by_text("Desk motion").click()
    frame.get_by_role("button", name="Create the task").click()
    occupied = frame.locator("#now").get_by_role("button", name="occupied")
    expect(occupied).to_be_enabled()
    occupied.press("Enter")  # a tap would be ignored just as the first decisions move the button
    expect(frame.locator("#toast")).to_contain_text("Learnt “occupied”")

    phone = home_assistant.add_phone("pixel_7")
    frame.get_by_role("link", name="Tasks").click()
    frame.get_by_role("link", name="Review").first.click()
    frame.get_by_role("link", name="Get one notification a day").click()
    frame.get_by_label("At", exact=True).fill("20:30"), frame.get_by_label("pixel 7").check()
    frame.get_by_role("button", name="Save").click()
    expect(frame.get_by_role("link", name="Daily notification at 20:30")).to_be_visible()
    review = tomllib.loads((add_on.folder / "gateway.toml").read_text())["review"]
    assert review == {"at": "20:30", "phones": [phone], "url": "/panel#review"}
    page.goto("about:blank"), page.goto(f"http://{add_on.supervisor.host}{review['url']}")
    expect(frame.locator("#review")).to_be_visible()

    restored = programs.folder / "restored"
    add_on.run_inside(MANIFEST["backup_pre"])
    shutil.copytree(add_on.folder, restored, ignore=shutil.ignore_patterns(*MANIFEST["backup_exclude"]))
    add_on.run_inside(MANIFEST["backup_post"])
    assert add_on.through_ingress("/healthz").status == 200 and not (add_on.folder / SNAPSHOT).exists()
    stored = b"".join(path.read_bytes() for path in restored.rglob("*") if path.is_file())
    assert PASSWORD.encode() not in stored and home_assistant.token.encode() not in stored

    assert add_on.process.stop() == 0
    for torn in restored.glob("state/tasks/*.db*"):
        torn.write_bytes(torn.read_bytes()[:2048])
    shutil.rmtree(add_on.folder), restored.rename(add_on.folder)
    add_on.start().wait_for_log("the page is at")
    page.reload()
    expect(frame.locator(".tile")).to_contain_text("1 label")


def test_the_checks_are_relaxed_only_for_the_supervisor(add_on):
    add_on.start().wait_for_log("the page is at")
    own = {"Host": "home.example.org", "Origin": "https://home.example.org"}
    assert "frame-ancestors 'self'" in add_on.through_ingress("/", **own).headers["Content-Security-Policy"]
    task = {"name": "washer", "classes": ["a", "b"]}
    for origin in ("https://elsewhere.example", "http://localhost", "null"):
        assert add_on.through_ingress("/api/hub/tasks", task, **own | {"Origin": origin}).status == 403
    claims = {"X-Forwarded-For": add_on.supervisor.address, "X-Ingress-Path": INGRESS}
    for path, body in (("/", None), ("/healthz", None), ("/api/hub/tasks", task)):
        assert add_on.ask(path, body, **claims).status == 403
    assert add_on.through_ingress("/api/hub/tasks", task, **own).status == 200


def test_it_waits_until_mosquittos_add_on_has_registered(add_on):
    mqtt, add_on.supervisor.mqtt = add_on.supervisor.mqtt, None
    add_on.start().wait_for_log("start the Mosquitto broker add-on")
    add_on.supervisor.mqtt = mqtt
    wait_until(lambda: add_on.through_ingress("/healthz").status == 200)


def test_without_a_broker_from_the_supervisor_the_options_name_one(add_on, mosquitto):
    add_on.supervisor.mqtt = None
    add_on.start(broker=mosquitto.url, username="addons", password=PASSWORD)
    wait_until(lambda: add_on.through_ingress("/healthz").status == 200)


def test_the_manifest_fits_the_program():
    assert MANIFEST["version"] == RELEASE
    assert MANIFEST["ingress_port"] == ingress.WEB.port and MANIFEST.get("backup") != "cold"
    assert not {"ports", "host_network"} & MANIFEST.keys()  # so that only ingress leads to the page
    assert yaml.safe_load((ROOT / "repository.yaml").read_text())["name"]
    tracked = subprocess.run(["git", "ls-files"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    names = ("config.yaml", "config.yml", "config.json")  # the Supervisor takes each for an add-on
    assert [path for path in tracked.splitlines() if Path(path).name in names] == ["config.yaml"]
