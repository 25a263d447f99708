from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

from .servers import LoopbackServer


class EchoServer(LoopbackServer):
    """Records each request. `/redirect?status=307&to=URL` redirects, and other paths echo."""

    def __init__(self):
        super().__init__(_EchoHandler)
        self.requests = []

    def get_paths(self):
        return [request["path"] for request in self.requests]


class _EchoHandler(BaseHTTPRequestHandler):
    def do_OPTIONS(self):
        self._respond(204)

    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        request = {"method": self.command, "path": self.path, "body": body}
        self.server.requests.append({**request, "key": self.headers["x-api-key"]})
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if url.path == "/redirect":
            self._respond(int(query.get("status", 307)), query.get("to", self.path))
        else:
            self._respond(200)
            self.wfile.write(url.path.encode())

    do_POST = do_DELETE = do_GET

    def _respond(self, status, location=None):
        self.send_response(status)
        for name in ("Origin", "Headers", "Methods"):
            self.send_header(f"Access-Control-Allow-{name}", "*")
        if location:
            self.send_header("Location", location)
        self.end_headers()

    def log_message(self, *arguments):
        pass
