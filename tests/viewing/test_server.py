"""The command, and what its server refuses."""

import contextlib
import http.client
import os
import signal
import socket
import time
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

from causes.simulator import MS, Job
from hpcscope.viewer.server import MOST_CONNECTIONS
from support.commands import error_line, run
from viewing.browsing import serving


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    job = Job(2)
    job.work(0, "solve", 20 * MS)
    job.eager(0, 1)
    return job.save(tmp_path_factory.mktemp("served") / "db")


@pytest.fixture(scope="module")
def server(database):
    with serving(database) as (address, process):
        parts = urlsplit(address)
        yield parts.port, parse_qs(parts.query)["token"][0], process


def get(port, path, hosts=None, method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.putrequest(method, path, skip_host=True)
    for host in [f"127.0.0.1:{port}"] if hosts is None else hosts:
        connection.putheader("Host", host)
    connection.endheaders()
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def test_it_listens_on_loopback_only(server):
    port, _, process = server
    listening = [one.laddr for one in psutil.Process(process.pid).net_connections() if one.status == "LISTEN"]
    assert listening == [("127.0.0.1", port)]


def test_everything_needs_the_token(server):
    port, token, _ = server
    for path in ("/?token={}", "/{}/main.js", "/{}/api/run"):
        assert get(port, path.format(token)).status == 200
        for wrong in ("", token[:-1], token + "x", token.swapcase(), "%C3%A9"):
            assert get(port, path.format(wrong)).status == 403
    for path in ("/", "/main.js", "/api/run", f"/api/run?token={token}", "//[", "*"):
        response = get(port, path)
        assert response.status == 403
        assert token.encode() not in response.body


def test_only_its_own_names_are_answered(server):
    port, token, _ = server
    for host in ("localhost:8000", "LOCALHOST", f"[::1]:{port}"):
        assert get(port, f"/?token={token}", [host]).status == 200
    for hosts in (["example.invalid"], ["localhost.example.invalid"], ["127.0.0.1:1@x"], [], ["localhost", "x"]):
        assert get(port, f"/?token={token}", hosts).status == 403


def test_nothing_but_the_page_is_served(server, database):
    port, token, _ = server
    outside = ["../server.py", "..%2Fserver.py", "index.html", "api/", "api/../main.js", "database.json"]
    for name in (*outside, f"{database}/database.json", f"../../../../../..{database}/database.json"):
        assert get(port, f"/{token}/{name}").status == 404
    assert get(port, f"/{token}/api/run", method="POST").status == 501
    page = get(port, f"/?token={token}")
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert page.headers["Referrer-Policy"] == "no-referrer"
    assert "Set-Cookie" not in page.headers


@pytest.mark.parametrize(
    "question",
    [
        "profile-values?metric=-1",
        f"profile-values?metric={'9' * 5000}",
        "profile-values?metric=0&rank=9-1",
        "profile-matrix?rank=5",
        "profile-across?metric=0&steps=1..2",
        "profile-source?file=99",
        "trace/picture",
        "trace/picture?rows=0&start=0&end=1&columns=8000000",
        "trace/picture?rows=0,99&start=0&end=1&columns=1",
        "trace/picture?rows=0&start=2&end=1&columns=1",
        "trace/overlay?rows=0&start=0&end=1&columns=1&name=x",
    ],
    ids=lambda question: question[:60],
)
def test_a_bad_question_gets_a_short_refusal(server, question):
    response = get(server[0], f"/{server[1]}/api/{question}")
    assert response.status == 400
    assert 0 < len(response.body) < 100


def test_steps_beyond_the_tree_take_no_memory(server):
    assert get(server[0], f"/{server[1]}/api/profile-across?metric=0&steps=2.9999999999.9999999998").status == 200


@pytest.mark.full
def test_idle_connections_get_few_threads(database):
    with serving(database) as (address, _), contextlib.ExitStack() as cleanup:
        for _ in range(MOST_CONNECTIONS + 1):
            last = cleanup.enter_context(socket.create_connection(("127.0.0.1", urlsplit(address).port), timeout=30))
        assert last.recv(1) == b""


def test_a_port_that_is_taken(server, database):
    assert f"port {server[0]} is in use" in error_line("pyviewer", database, "--port", server[0])


def test_it_tells_how_to_reach_it_and_stops_on_ctrl_c(server, database):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # A test runner in the background passes on an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with serving(database, "--port", str(port)) as (address, process):
        signal.signal(signal.SIGINT, before)
        assert urlsplit(address).port == port
        assert server[1] not in address
        assert f"ssh -L {port}:127.0.0.1:{port} " in process.stderr.readline()
        assert get(port, address.removeprefix(f"http://127.0.0.1:{port}")).status == 200
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


@pytest.mark.full
def test_the_browser_gets_the_token_through_a_private_file(database, tmp_path, monkeypatch):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/draft && mv {tmp_path}/draft {tmp_path}/opened\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    with serving(database, opens_browser=True) as (address, _):
        while not (tmp_path / "opened").exists():
            time.sleep(0.05)
        opened = urlsplit((tmp_path / "opened").read_text().strip())
        assert opened.scheme == "file"
        with open(opened.path) as page:
            assert address in page.read()
        assert os.stat(os.path.dirname(opened.path)).st_mode & 0o077 == 0
    assert not os.path.exists(opened.path)


def test_an_html_file_is_not_overwritten(database, tmp_path):
    (file := tmp_path / "run.html").write_text("mine")
    assert "add --force" in error_line("pyviewer", database, "--html", file)
    assert file.read_text() == "mine"
    run("pyviewer", database, "--html", file, "--force")
    assert file.read_text().startswith("<!doctype html>")


def test_wrong_usage(database, tmp_path):
    assert "not a port" in error_line("pyviewer", database, "--port", "65536", status=2)
    assert "takes no --port" in error_line("pyviewer", database, "--port", "1", "--html", "x", status=2)
    assert "does not exist" in error_line("pyviewer", tmp_path / "absent")
