"""The page under a sub-path of a real nginx, set up as docs/security.md says."""

import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.pages import labels_of, settled, tap
from tests.support.ports import free_port
from tests.support.waiting import wait_until

DOC = Path(__file__).parents[3] / "docs" / "security.md"
TOKEN = "correct-horse-battery"
TEMPORARY = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))


@pytest.fixture
def nginx(tmp_path_factory):
    """Gives the proxy's address for a gateway's."""
    folder, port, started = tmp_path_factory.mktemp("nginx"), free_port(), []
    binary = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert binary, "nginx is not installed; scripts/test installs it"

    def listens():
        assert started[0].poll() is None, (folder / "error.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def start(upstream):
        location = re.search(r"```nginx\n(.*?)```", DOC.read_text(), re.S)[1].replace("http://127.0.0.1:8080", upstream)
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}"
            f"http {{ access_log off; {TEMPORARY} server {{ listen 127.0.0.1:{port}; {location} }} }}"
        )
        started.append(subprocess.Popen([binary, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]))
        wait_until(listens, "nginx to listen")
        return f"http://127.0.0.1:{port}/hb"

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_every_way_stays_inside_the_sub_path(page, nginx, serve, broker, client, programs):
    programs.write("token", TOKEN)
    served = serve(broker, top='web_token_file = "token"')
    client.publish("room/desk", {"co2": 900}, retain=True)
    programs.agent(broker)
    programs.wait_until_online("desk")
    asked = client.trigger()["round"]
    base, replies = nginx(served.url), []
    page.on("response", lambda reply: replies.append(reply.url))

    page.goto(f"{base}/tasks/office/?span=1h&find=a%26b")
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{base}/tasks/office?span=1h&find=a%26b")
    assert {cookie["path"] for cookie in page.context.cookies()} == {"/hb"}
    tap(page, ".question", "occupied")
    settled(page, "Learnt “occupied”")
    assert labels_of(served, Authorization=f"Bearer {TOKEN}") == [(asked, "occupied")]

    for path, end in (
        ("", "/"),
        ("/tasks/office/?span=7d", "/tasks/office?span=7d"),
        ("/tasks/office/rounds/", f"/tasks/office/rounds/{asked}"),
        ("/api/tasks/", "/api/tasks"),
        ("/login/", "/"),
    ):
        assert (page.goto(base + path).status, page.url) == (200, base + end)
    reply = page.request.post(f"{base}/api/tasks/office/answers/", data={"round": asked, "class": "empty"})
    assert reply.json()["status"] == "corrected"

    page.get_by_role("button", name="Log out").tap()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []
    assert page.request.post(f"{base}/logout").url == f"{base}/"
    assert [url for url in replies if not url.startswith(base) and not url.endswith("/favicon.ico")] == []
