"""A postback receiver on loopback."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        with suppress(OSError):
            (self.server.script.pop(0) if self.server.script else answer(200))(self)

    def log_message(self, *_):
        pass


def answer(status):
    def write(handler):
        handler.send_response(status)
        handler.send_header("Location", "/elsewhere")
        handler.end_headers()

    return write


def never_finish(start):
    def write(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(b"x")
            time.sleep(0.05)

    return write


@contextmanager
def receiving(tls=None):
    """`script` lists the next answers, after which all are 200. `received` lists (headers, body)."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.received, server.script = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
