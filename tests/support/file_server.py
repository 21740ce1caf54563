"""An HTTP server on loopback that serves what a test puts into it, and records what it was asked."""

from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers))
        entry = self.server.files.get(self.path)
        with suppress(ConnectionError):
            if callable(entry):
                entry(self)
            else:
                self.reply(404 if entry is None else 200, entry or b"")

    do_POST = do_GET

    def reply(self, status, content=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def redirect_to(url):
    return lambda handler: handler.reply(303, Location=url)


@contextmanager
def file_server(tls=None):
    """`server.files` maps a path to bytes, or to a function of the handler. `server.seen` lists (path, headers)."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.files, server.seen = {}, []
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http{'s' if tls else ''}://{server.host}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
