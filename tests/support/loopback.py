"""HTTP servers on the loopback address that last as long as a `with` block."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Replier(BaseHTTPRequestHandler):
    """A silent handler whose reply is a redirect if the path has "to=URL"."""

    def reply(self, body):
        _, redirects, target = self.path.partition("to=")
        self.send_response(302 if redirects else 200)
        self.send_header("Location", target)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler, tls=None):
    """Yields the server, whose `host` is "127.0.0.1:PORT" and whose `seen` starts empty."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"{'https' if tls else 'http'}://{server.host}"
        server.seen = []
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
