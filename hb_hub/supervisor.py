"""What the Supervisor of Home Assistant OS gives an add-on: its options, the broker, and the way to Home Assistant."""

import os
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import msgspec

from hb_runtime.errors import BadInput, Failure

HOST = "supervisor"
TOKEN = "SUPERVISOR_TOKEN"  # variables of the environment. Secrets stay there, and so out of the files and backups
PASSWORD = "HB_BROKER_PASSWORD"
ASK_EVERY = 2.0  # seconds, while there is no broker
PATIENCE = 30.0  # seconds


class _Options(msgspec.Struct):
    """Holds the add-on's options, which name a broker that is not the Supervisor's."""

    broker: str | None = None
    username: str | None = None
    password: str | None = None


class _Mqtt(msgspec.Struct):
    """Holds the Supervisor's description of the broker that another add-on provides."""

    host: str
    port: int
    ssl: bool = False
    username: str | None = None
    password: str | None = None


class _Reply(msgspec.Struct):
    """Holds the Supervisor's answer."""

    data: _Mqtt


def connections(options_file: Path) -> dict[str, Any]:
    """The keys for the top of both config files. Raises Failure."""
    if not os.environ.get(TOKEN):
        raise BadInput(f"{TOKEN} is not set, so this is no add-on; outside Home Assistant OS use: hb-hub run")
    try:
        options = msgspec.json.decode(options_file.read_bytes(), type=_Options)
    except msgspec.DecodeError as error:
        raise BadInput(f"{options_file}: {error}; save the add-on's configuration again") from None
    broker = options if options.broker else _provided_broker()
    login = {"username": broker.username} if broker.username else None
    if login and broker.password:
        os.environ[PASSWORD], login["password_env"] = broker.password, PASSWORD
    home_assistant = {"url": f"ws://{HOST}/core/websocket", "token_env": TOKEN}
    return {"broker": broker.broker, "login": login, "home_assistant": home_assistant}


def _provided_broker() -> _Options:
    """When the system starts, the broker's add-on may register later than this one runs."""
    if not (broker := _ask_for_broker()):
        way_out = "start the Mosquitto broker add-on, or name your broker in this add-on's configuration"
        print(f"Waiting, as Home Assistant has no MQTT broker to offer yet; {way_out}", file=sys.stderr, flush=True)
    while not broker:
        time.sleep(ASK_EVERY)
        broker = _ask_for_broker()
    return broker


def _ask_for_broker() -> _Options | None:
    headers = {"Authorization": f"Bearer {os.environ[TOKEN]}"}
    request = urllib.request.Request(f"http://{HOST}/services/mqtt", headers=headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE) as reply:
            mqtt = msgspec.json.decode(reply.read(), type=_Reply).data
    except (OSError, msgspec.DecodeError) as error:
        if isinstance(error, urllib.error.HTTPError) and error.code == 400:  # "Service not enabled"
            return None
        raise Failure(f"cannot ask the Supervisor for the broker: {error}") from None
    return _Options(f"{'mqtts' if mqtt.ssl else 'mqtt'}://{mqtt.host}:{mqtt.port}", mqtt.username, mqtt.password)
