"""Runs pyviewer, and opens its page in Debian's Chromium."""

import contextlib
import subprocess

from support.commands import BIN
from support.tools import need

# Without these, Chromium tries to reach its makers.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE_MS = 60_000


@contextlib.contextmanager
def serving(source, *options, opens_browser=False):
    """Gives the address and the process."""
    command = [BIN / "pyviewer", source, *["--no-browser"] * (not opens_browser), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http"), process.stderr.read()
            yield address, process
        finally:
            process.terminate()
        assert "Traceback" not in (errors := process.stderr.read()), errors


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"), args=[*QUIET, "--disable-gpu"])


@contextlib.contextmanager
def strict_page(browser, **options):
    """Any error on its console fails the test."""
    complaints = []
    with browser.new_context(**{"viewport": {"width": 1400, "height": 850}} | options) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        yield page
    assert complaints == []


def settle(page):
    """Waits until the view has caught up with the address."""
    page.wait_for_selector("body[aria-busy=false]")
    return page


def visit(page, address, state=""):
    """Loads the page anew."""
    page.goto("about:blank")
    page.goto(f"{address}#{state}")
    return settle(page)
