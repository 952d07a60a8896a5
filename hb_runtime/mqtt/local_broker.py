"""A throwaway broker on a free loopback port: Mosquitto if it is installed, else amqtt."""

import asyncio
import importlib.util
import os
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

from hb_runtime.errors import Failure, how_to_install
from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.link import Link
from hb_runtime.processes import Processes

LOOPBACK = "127.0.0.1"
START_WAIT = 30.0  # seconds


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        port: int = probe.getsockname()[1]
    return port


def find_mosquitto() -> str | None:
    """Packages put it in sbin, which is seldom on a user's PATH."""
    folders = [*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"]
    return shutil.which("mosquitto", path=os.pathsep.join(folders))


@contextmanager
def local_broker(port: int | None = None) -> Iterator[tuple[Broker, str]]:
    """Gives its address and its name."""
    broker, mosquitto = Broker(LOOPBACK, port or free_port()), find_mosquitto()
    with closing(Processes()) as processes:
        if mosquitto:
            config = processes.folder / "mosquitto.conf"
            lines = [f"listener {broker.port} {LOOPBACK}", "allow_anonymous true", "set_tcp_nodelay true"]
            # "user" matters only to root: a change of user would cut the tie that ends it with its parent.
            config.write_text("\n".join([*lines, "user root\n"]))
            processes.start("mosquitto", [mosquitto, "-c", config])
        elif importlib.util.find_spec("amqtt"):
            processes.start("amqtt", [sys.executable, "-P", "-m", __name__, str(broker.port)])
        else:
            raise Failure(f"there is no broker to start; install Mosquitto, or {how_to_install('lab')}")
        with closing(Link(broker, quiet=True)) as link:
            link.wait_until_up(START_WAIT, processes.check)
        yield broker, "Mosquitto" if mosquitto else "amqtt"


async def _serve(port: int) -> None:
    from amqtt.broker import Broker as Server

    listeners = {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}}
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    await Server({"listeners": listeners, "plugins": plugins}).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
