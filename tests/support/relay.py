import socket
import socketserver
import threading
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    """Stands before a broker. Once `cut_at` turns up in what the broker sends, nothing passes until `mend`."""

    daemon_threads = True

    def __init__(self, broker):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"mqtt://127.0.0.1:{self.server_address[1]}"
        self.cut_at, self.is_cut = None, False
        self._broker, self._sockets = (broker.host, broker.port), []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def cut(self):
        self.cut_at, self.is_cut = None, True
        while self._sockets:
            with suppress(OSError, IndexError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.is_cut = False

    def close(self):
        self.cut()
        self.shutdown()
        self.server_close()

    def finish_request(self, near, _address):
        if not self.is_cut:
            with socket.create_connection(self._broker) as far:
                self._sockets += near, far
                threading.Thread(target=self._carry, args=(near, far, False), daemon=True).start()
                self._carry(far, near, True)

    def _carry(self, source, target, from_broker):
        with suppress(OSError):
            while (data := source.recv(65_536)) and not self.is_cut:
                if from_broker and self.cut_at and self.cut_at in data:
                    self.cut()
                else:
                    target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)
