"""A webhook on loopback that answers as it is told."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ..support import PATIENCE, wait_until

SECRET = "T0-B0-s3cr3t"


class Receiver(ThreadingHTTPServer):
    """``answer`` is a status, or ``"hang"``, ``"hang up"`` or ``"babble"``."""

    def __init__(self, answer=200):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.tried, self.taken = answer, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/{SECRET}"
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def expect(self, count):
        wait_until(lambda: len(self.taken) >= count)
        return [(each["model"], each["state"]) for each in self.taken]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, answer = self.server, self.server.answer
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.tried.append((self.path, self.headers))
        if answer == 200:
            server.taken.append(json.loads(body))
        with suppress(OSError):
            if answer == "hang":
                server.closing.wait(PATIENCE)
            elif answer == "babble":
                self.wfile.write(self.requestline.encode() + b"\r\n")
            elif answer != "hang up":
                self.send_response(answer, self.path)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass
