"""A stand-in for as much of Docker's Engine API as testcontainers uses. Its one image is the local Mosquitto."""

import io
import json
import re
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from .brokers import Mosquitto

ID = "c0ffee" * 10 + "0000"
CONFIG = "mosquitto/config/mosquitto.conf"  # where the image's own command looks


class DockerEngine:
    """Serves on loopback, and runs one container at a time. A request whose path ends in `failing` gets a 500."""

    def __init__(self, folder):
        self.created, self.pulled, self.failing = [], 0, None
        self.container = None
        self._folder, self._config = folder, "listener 1883 127.0.0.1"
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.engine = self
        self.url = f"tcp://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        if self.container:
            self.container.close()

    def answer(self, method, path, body):
        """The status and the document."""
        if self.failing and path.endswith(self.failing):
            return 500, {"message": "the engine is out of order"}
        match method, *path.strip("/").split("/"):
            case "GET", "version":
                return 200, {"ApiVersion": "1.47"}
            case "POST", "images", "create":
                self.pulled += 1
                return 200, {"status": "Downloaded"}
            case "GET", "images", *_, "json":
                return (200, {"Id": "sha256:0"}) if self.pulled else (404, {"message": "No such image"})
            case "POST", "containers", "create":
                self.created.append(json.loads(body))
                self.container = Mosquitto(self._folder)
                return 201, {"Id": ID}
            case "PUT", "containers", _, "archive":
                with tarfile.open(fileobj=io.BytesIO(body)) as archive:
                    [member] = [each for each in archive if each.name.lstrip("/") == CONFIG]
                    self._config = archive.extractfile(member).read().decode()
                return 200, None
            case "POST", "containers", _, "start":
                listener, _, rest = self._config.partition("\n")
                assert listener == "listener 1883", "nothing outside the container would reach this Mosquitto"
                self.container.start(rest)
                return 204, None
            case "GET", "containers", _, "json":
                published = [{"HostIp": self.container.host, "HostPort": str(self.container.port)}]
                ports = dict.fromkeys(self.created[-1]["HostConfig"]["PortBindings"], published)
                return 200, {"Id": ID, "NetworkSettings": {"Ports": ports if self.container.process else {}}}
            case "DELETE", "containers", _:
                self.container.close()
                self.container = None
                return 204, None
        return 404, {"message": f"the stand-in has no {method} {path}"}


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        path = re.sub(r"^/v[\d.]+", "", urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, document = self.server.engine.answer(self.command, path, body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if document:
            self.wfile.write(json.dumps(document).encode())

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass
