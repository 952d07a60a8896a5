"""A real Home Assistant with the methods of the stand-in. `scripts/test-home-assistant` installs it."""

import json
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from .home_assistant import TAP, AnyHomeAssistant
from .waiting import wait_until

LAUNCHER = Path(__file__).parents[1] / "home_assistant" / "launcher.py"


class RealHomeAssistant(AnyHomeAssistant):
    """It is slow to start, so all tests share one."""

    url = "http://127.0.0.1:8123"

    def __init__(self, python, folder):
        interfaces = [name for _, name in socket.if_nameindex()]
        assert interfaces == ["lo"], "it listens and announces itself everywhere; use scripts/test-home-assistant"
        self.folder, self._python, self._process, self._webhook = folder, python, None, None
        self.token, self.notifications = "", []

    def start(self):
        with (self.folder / "output.log").open("ab") as log:
            self._process = subprocess.Popen([self._python, "-P", LAUNCHER, self.folder], stdout=log, stderr=log)
        if not self.token:
            wait_until(lambda: self._try("/api/onboarding"), "Home Assistant to listen", 200)
            self._onboard()
        wait_until(lambda: self._try("/api/config").get("state") == "RUNNING", "Home Assistant to start", 200)
        return self

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait(120)

    close = stop

    def set(self, entity, state, **attributes):
        self.rest(f"/api/states/{entity}", {"state": str(state), "attributes": attributes})

    def remove(self, entity):
        self.rest(f"/api/states/{entity}", method="DELETE")

    def get(self, entity):
        with suppress(HTTPError):
            return self.rest(f"/api/states/{entity}")
        return None

    def call(self, service, entity, **data):
        self.rest(f"/api/services/{entity.partition('.')[0]}/{service}", {"entity_id": entity, **data})

    def add_phone(self, name, push_url=None):
        """With `push_url` it is reached through that push service, as a phone away from home is."""
        app = dict.fromkeys(
            ["app_id", "app_name", "app_version", "manufacturer", "model", "os_name", "os_version"], "test"
        )
        app |= {"device_id": name, "device_name": name, "app_data": {"push_websocket_channel": True}}
        if push_url:
            app["app_data"] = {"push_url": push_url, "push_token": "test"}
        self._webhook = self.rest("/api/mobile_app/registrations", app | {"supports_encryption": False})["webhook_id"]
        phone = f"mobile_app_{name}"
        wait_until(lambda: phone in self.command("get_services").get("notify", ()), "the phone's action")
        if push_url:
            return phone
        channel, _ = self._open("mobile_app/push_notification_channel", webhook_id=self._webhook)

        def receive():
            with suppress(ConnectionClosed):
                for text in channel:
                    self.notifications.append({"phone": phone, **json.loads(text)["event"]})

        threading.Thread(target=receive, daemon=True).start()
        return phone

    def tap(self, action):
        event = {"event_type": TAP, "event_data": {"action": action}}
        self.rest(f"/api/webhook/{self._webhook}", {"type": "fire_event", "data": event})

    @contextmanager
    def using(self, broker):
        flow = self.rest("/api/config/config_entries/flow", {"handler": "mqtt"})["flow_id"]
        other = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
        settings = {"broker": broker.host, "port": broker.port, "other_settings": other}
        entry = self.rest(f"/api/config/config_entries/flow/{flow}", settings)["result"]["entry_id"]
        try:
            yield self
        finally:
            self.rest(f"/api/config/config_entries/entry/{entry}", method="DELETE")

    def rest(self, path, body=None, method=None):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with build_opener(ProxyHandler({})).open(Request(self.url + path, data, headers, method=method)) as response:
            return json.loads(response.read() or "{}")

    def command(self, type, **fields):
        opened, result = self._open(type, **fields)
        opened.close()
        return result

    def _open(self, type, **fields):
        opened = connect(self.url.replace("http", "ws") + "/api/websocket", proxy=None, max_size=None)
        for message in ({"type": "auth", "access_token": self.token}, {"id": 1, "type": type, **fields}):
            opened.recv()
            opened.send(json.dumps(message))
        answer = json.loads(opened.recv())
        assert answer["success"], answer
        return opened, answer["result"]

    def _try(self, path):
        assert self._process.poll() is None, (self.folder / "output.log").read_text()
        with suppress(OSError):
            return self.rest(path)
        return {}

    def _onboard(self):
        client = {"client_id": f"{self.url}/"}
        user = dict.fromkeys(["name", "username", "password"], "test") | {"language": "en"}
        code = self.rest("/api/onboarding/users", client | user)["auth_code"]
        form = urlencode(client | {"grant_type": "authorization_code", "code": code}).encode()
        self.token = self.rest("/auth/token", form)["access_token"]
        self.token = self.command("auth/long_lived_access_token", client_name="tests", lifespan=1)
