"""Debug files from a debuginfod server, which each test starts on the loopback interface."""

import http.server
import shutil
import threading

import pytest

from hpcscope.structure.elf import ElfFile
from support.commands import pyprof_json, run

from .binaries import chains_of, compiled, structure_of, tool


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.answer(self)

    def send_file(self, data, length=None):
        self.send_response(200)
        self.send_header("Content-Length", str(length or len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        """Keeps the tests' output clean."""


class Server(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.files, self.finished = [], {}, threading.Event()

    def offer(self, path):
        self.files[f"/buildid/{ElfFile.open(str(path), linked=False).build_id}/debuginfo"] = path.read_bytes()

    def answer(self, request):
        if request.path in self.files:
            request.send_file(self.files[request.path])
        else:
            request.send_error(404)


@pytest.fixture
def server(monkeypatch):
    with Server() as started:
        threading.Thread(target=started.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", started.url)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr("hpcscope.structure.debuginfod._unreachable", {})
        yield started
        started.finished.set()
        started.shutdown()


@pytest.fixture
def expected(app, server):
    """The answers of `app`, which is then stripped, and left to the server."""
    chains = chains_of(app)
    server.offer(app)
    tool("strip", app)
    return chains


def test_a_file_is_downloaded_once(app, server, expected):
    assert chains_of(app) == chains_of(app) == expected
    assert server.requests == list(server.files)


def test_nothing_is_asked_without_the_variable(app, server, expected, monkeypatch):
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert not structure_of(app).has_lines and not server.requests


def test_an_absence_is_quiet_and_remembered(app, server, expected):
    server.files.clear()
    for _ in range(2):
        structure = structure_of(app)
        assert not structure.has_lines and not structure.warning
    assert len(server.requests) == 1


def test_later_servers_are_tried(app, server, expected, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_URLS", f"nonsense {server.url}/empty {server.url}/")
    assert chains_of(app) == expected


def test_an_unusable_cache_is_no_obstacle(app, server, expected, monkeypatch):
    monkeypatch.setenv("HPCSCOPE_CACHE", str(app))
    assert chains_of(app) == expected


def test_a_damaged_download_is_replaced(app, server, expected, cache):
    structure_of(app)
    (kept,) = cache.rglob("*.debug")
    kept.write_bytes(b"\x7fELF")
    assert chains_of(app) == expected


def test_a_supplement_is_downloaded_too(app, server, tmp_path):
    chains = chains_of(app)
    tool("dwz", "-m", tmp_path / "shared", app, shutil.copy(app, tmp_path / "twin"))
    server.offer(app)
    server.offer(tmp_path / "shared")
    (tmp_path / "shared").unlink()
    tool("strip", app)
    assert chains_of(app) == chains and len(server.requests) == 2


def another_build(request):
    request.send_file(request.server.files[request.path].replace(bytes.fromhex(request.path.split("/")[2]), bytes(20)))


def trickle(request):
    request.send_file(b"x", 1000)
    while not request.server.finished.wait(0.05):
        request.wfile.write(b"x")


@pytest.mark.parametrize(
    ("answer", "limit", "cause"),
    [
        (another_build, None, "something other than the debug file"),
        (lambda request: request.send_file(b"<html>"), None, "something other than the debug file"),
        (lambda request: request.send_file(b"\x7fELF", 1000), None, "cut short"),
        (lambda request: request.send_error(503), None, "HTTP status 503"),
        (lambda request: request.send_file(b"\x7fELF"), "DEBUGINFOD_MAXSIZE", "larger than DEBUGINFOD_MAXSIZE"),
        (lambda request: request.server.finished.wait(), "DEBUGINFOD_TIMEOUT", "timed out"),
        (trickle, "DEBUGINFOD_MAXTIME", "longer than DEBUGINFOD_MAXTIME"),
    ],
)
def test_a_failure_is_named_and_leaves_nothing(app, server, expected, cache, monkeypatch, answer, limit, cause):
    server.answer = answer
    if limit:
        monkeypatch.setenv(limit, "1")
    structure = structure_of(app)
    assert server.url in structure.warning and cause in structure.warning
    assert structure.names and not [path for path in cache.rglob("*") if path.is_file()]


def test_setting_the_variable_renews_a_report(server, tmp_path, monkeypatch):
    binary = compiled(tmp_path / "app", "clock.c", flags="-O2 -g -Wl,--build-id")
    server.offer(binary)
    tool("strip", binary)
    monkeypatch.delenv("DEBUGINFOD_URLS")
    run("pyrun", "-o", tmp_path / "m", binary)
    assert "watch_clock" not in {row["name"] for row in pyprof_json("top", tmp_path / "m")}
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    assert "watch_clock" in {row["name"] for row in pyprof_json("top", tmp_path / "m")}
