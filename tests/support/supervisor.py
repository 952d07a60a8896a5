"""A stand-in for the Supervisor of Home Assistant OS: its API for add-ons, its way to Home Assistant, and ingress."""

import http.client
import json
import select
import socket
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

INGRESS = "/api/hassio_ingress/Zm9v"


class Supervisor:
    """One server plays both sides: what an add-on calls, and what a browser opens as Home Assistant.

    It listens on 127.0.0.1, and calls the add-on from `address`.
    """

    def __init__(self, home_assistant, address, port, add_on):
        self.token, self.home_assistant, self.address, self.add_on = (
            home_assistant.token,
            home_assistant,
            address,
            add_on,
        )
        self.mqtt = None  # what another add-on provides
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._server.supervisor = self
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        supervisor = self.server.supervisor
        if self.path.startswith(f"{INGRESS}/"):
            self._pass_to_add_on(supervisor)
        elif self.path == "/core/websocket":
            self._pass_to_home_assistant(supervisor.home_assistant.port)
        elif self.path == "/panel":
            frame = f'<!doctype html><iframe src="{INGRESS}/" width="340" height="700"></iframe>'
            self._reply(200, frame.encode(), [("Content-Type", "text/html")])
        elif self.path != "/services/mqtt":
            self._reply(404, b"")
        elif self.headers["Authorization"] != f"Bearer {supervisor.token}":
            self._reply(401, b"401: Unauthorized")
        elif supervisor.mqtt is None:
            self._reply(400, b'{"result": "error", "message": "Service not enabled"}')
        else:
            self._reply(200, json.dumps({"result": "ok", "data": supervisor.mqtt}).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass

    def _pass_to_add_on(self, supervisor):
        """The browser's Host and Origin go through as they are. The path is unquoted, and read as part of a URL."""
        path, mark, query = self.path.removeprefix(INGRESS).partition("?")
        target = quote(unquote(path), safe="/?%+") + mark + query
        added = {"X-Ingress-Path": INGRESS, "X-Forwarded-For": "127.0.0.1", "X-Forwarded-Host": self.headers["Host"]}
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)) or None
        with closing(http.client.HTTPConnection(*supervisor.add_on, 120, (supervisor.address, 0))) as onward:
            try:
                onward.request(self.command, target, body, dict(self.headers) | added)
                reply = onward.getresponse()
            except OSError:
                return self._reply(502, b"502: Bad Gateway")
            headers = [each for each in reply.getheaders() if each[0].lower() != "transfer-encoding"]
            return self._reply(reply.status, reply.read(), headers)

    def _pass_to_home_assistant(self, port):
        with socket.create_connection(("127.0.0.1", port)) as onward, suppress(OSError):
            headers = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
            onward.sendall(f"{self.requestline}\r\n{headers}\r\n".encode())
            other = {onward: self.connection, self.connection: onward}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def _reply(self, status, body, headers=()):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)
