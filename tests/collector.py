"""A stand-in for an OpenLineage collector, on loopback."""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Collector(ThreadingHTTPServer):
    """Answers with each of `statuses` in turn, then with 201, once `awake` is set. None hangs up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.statuses, self.requests, self.events = [], [], []
        self.awake = threading.Event()
        self.awake.set()

    def states(self):
        return [event["eventType"] for event in self.events]

    def handle_error(self, request, address):
        """A client that gave up waiting is no fault."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.awake.wait()
        self.server.requests.append((self.path, self.headers))
        status = self.server.statuses.pop(0) if self.server.statuses else 201
        if status is None:
            return
        if status < 300:
            zipped = self.headers["Content-Encoding"] == "gzip"
            self.server.events.append(json.loads(gzip.decompress(body) if zipped else body))
        self.send_response(status)
        self.send_header("Location", "/login")
        self.end_headers()
        self.wfile.write(f"you sent {self.headers['Authorization']} to {self.path}".encode())

    def log_message(self, *args):
        pass


@contextmanager
def collecting():
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.awake.set()
            server.shutdown()


def edges(event):
    """The lineage of an event's one output, as (column, dataset, field, subtype); "" is its rows."""
    (output,) = event["outputs"]
    lineage = output["facets"]["columnLineage"]
    inputs = {name: field["inputFields"] for name, field in lineage["fields"].items()}
    return {
        (column, link["name"], link["field"], way["subtype"])
        for column, links in (inputs | {"": lineage.get("dataset", [])}).items()
        for link in links
        for way in link["transformations"]
    }
