import socket
import subprocess
import warnings
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

from hb_runtime.errors import Failure
from hb_runtime.mqtt.broker import Broker
from hb_runtime.mqtt.link import Link
from hb_runtime.mqtt.local_broker import LOOPBACK, find_mosquitto

from .ports import free_port
from .waiting import wait_until

IMAGE = "eclipse-mosquitto:2.0.22"
OPEN = "allow_anonymous true\nset_tcp_nodelay true\n"


class Mosquitto:
    """The local binary. It keeps its port over a restart, and nothing else."""

    def __init__(self, folder, host="127.0.0.1"):
        self.folder, self.host, self.port = folder, host, free_port()
        self.url = f"mqtt://{host}:{self.port}"
        self.process = None

    def start(self, config=OPEN):
        """`config` follows the listener's line."""
        binary = find_mosquitto()
        assert binary, "Mosquitto is not installed; scripts/test installs it"
        path = self.folder / "mosquitto.conf"
        path.write_text(f"user root\nlistener {self.port} {self.host}\n{config}\n")
        with (self.folder / "mosquitto.log").open("ab") as log:
            self.process = subprocess.Popen([binary, "-c", path], stdout=log, stderr=log)
        wait_until(self._listens, "Mosquitto to listen")
        return self

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "mosquitto.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0


class Brokers:
    """Gives Mosquitto in a container for as long as that works, and otherwise the local binary."""

    def __init__(self):
        self._use_docker = True

    @contextmanager
    def mosquitto(self, folder):
        with ExitStack() as running:
            yield self._in_container(running) or running.enter_context(closing(Mosquitto(folder))).start()

    def _in_container(self, running):
        if not self._use_docker:
            return None
        from docker.errors import DockerException
        from testcontainers.core.config import testcontainers_config
        from testcontainers.core.container import DockerContainer

        self._use_docker = False
        testcontainers_config.ryuk_disabled = True  # its clean-up container would listen on every address
        try:
            container = DockerContainer(IMAGE)
        except DockerException:  # no engine answers
            return None
        container.ports["1883"] = (LOOPBACK, None)  # `with_bind_ports` cannot name an address
        container.with_copy_into_container(f"listener 1883\n{OPEN}".encode(), "/mosquitto/config/mosquitto.conf")
        try:
            with ExitStack() as attempt:
                attempt.enter_context(container)
                port = int(container.get_docker_client().port(container.get_container_id(), 1883))
                with closing(Link(Broker(LOOPBACK, port), quiet=True)) as link:
                    link.wait_until_up(30)  # Docker accepts a connection before Mosquitto listens
                running.push(attempt.pop_all())
        except (DockerException, OSError, Failure) as error:
            warnings.warn(f"Mosquitto's container failed, so the local binary is used: {error}", stacklevel=1)
            return None
        self._use_docker = True
        return SimpleNamespace(host=LOOPBACK, port=port, url=f"mqtt://{LOOPBACK}:{port}")
