"""Serves the page and its answers to one user of a shared machine."""

import contextlib
import errno
import gzip
import hmac
import re
import secrets
import socketserver
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from hpcscope.errors import HpcscopeError
from hpcscope.viewer import wire
from hpcscope.viewer.assets import index_page, script, style
from hpcscope.viewer.routes import route_named
from hpcscope.viewer.session import Route, Session

LOOPBACK = "127.0.0.1"
IDLE_SECONDS = 60
# Each has a thread, and anyone on the machine can connect. They must not use up the user's allowance of processes.
MOST_CONNECTIONS = 64
# Through a tunnel, compressing pays. But a huge answer would take longer to compress than to send.
COMPRESSED_BYTES = range(1 << 12, 1 << 22)
TRIED_BYTES = 1 << 13

# Any port, since a tunnel may end at another one. Other names are how a web page elsewhere would reach us.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_ASSETS = {"main.js": ("text/javascript", script), "style.css": ("text/css", style)}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _is_worth_compressing(body: bytes) -> bool:
    """What does not shrink to half is also slow to compress."""
    tried = body[len(body) // 2 : len(body) // 2 + TRIED_BYTES]
    return len(body) in COMPRESSED_BYTES and 2 * len(gzip.compress(tried, 1)) < len(tried)


class Server(socketserver.ThreadingTCPServer):
    """The token is in every address, and in no cookie: a browser would show that to the other ports of this host."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, session: Session, port: int) -> None:
        self.session = session
        self.token = secrets.token_urlsafe(24)
        self._places = threading.Semaphore(MOST_CONNECTIONS)
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
            raise HpcscopeError(f"port {port} {cause}; choose another, or leave out --port") from None

    @property
    def port(self) -> int:
        return int(self.server_address[1])

    @property
    def address(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/?token={self.token}"

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    timeout = IDLE_SECONDS
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        hosts = self.headers.get_all("Host", [])
        if len(hosts) != 1 or not _OWN_HOST.fullmatch(hosts[0]):
            return self._refuse(HTTPStatus.FORBIDDEN, "pyviewer answers only as localhost or 127.0.0.1.")
        path, question = "", {}
        with contextlib.suppress(ValueError):
            address = urlsplit(self.path)
            path, question = address.path, dict(parse_qsl(address.query, keep_blank_values=True))
        token, _, name = path.removeprefix("/").partition("/")
        given = question.get("token", "") if path == "/" else token
        if not hmac.compare_digest(given.encode(errors="replace"), self.server.token.encode()):
            return self._refuse(HTTPStatus.FORBIDDEN, "Open the whole address that pyviewer printed, with its token.")

        if path == "/":
            self._send(HTTPStatus.OK, "text/html; charset=utf-8", self._index().encode())
        elif name in _ASSETS:
            kind, text = _ASSETS[name]
            self._send(HTTPStatus.OK, f"{kind}; charset=utf-8", text().encode())
        elif name.startswith("api/") and (route := route_named(name.removeprefix("api/"))):
            self._answer(route, question)
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")
        return None

    def log_message(self, format: str, *args: Any) -> None:
        """A log would hold the token."""

    def _index(self) -> str:
        root = f"/{self.server.token}/"
        return index_page(
            f'<link rel="stylesheet" href="{root}style.css">\n<script type="module" src="{root}main.js"></script>'
        )

    def _answer(self, route: Route, question: dict[str, str]) -> None:
        try:
            body = wire.pack(route(self.server.session, question))
        except (HpcscopeError, OSError) as error:
            self._refuse(HTTPStatus.BAD_REQUEST, str(error))
        except MemoryError:
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, "pyviewer ran out of memory. Start it where there is more.")
        else:
            self._send(HTTPStatus.OK, "application/octet-stream", body)

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._send(status, "text/plain; charset=utf-8", reason.encode(errors="backslashreplace"))

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        headers = _HEADERS | {"Content-Type": kind}
        if status == HTTPStatus.FORBIDDEN:
            headers["Connection"] = "close"
        if "gzip" in self.headers.get("Accept-Encoding", "") and _is_worth_compressing(body):
            body, headers["Content-Encoding"] = gzip.compress(body, 1), "gzip"
        self.send_response(status)
        for key, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body)
