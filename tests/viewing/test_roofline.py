"""The roofline view, served and as one file."""

import pytest

from support.commands import pyprof_json, run
from support.tools import build, need
from viewing.browsing import serving, settle, visit

pytestmark = pytest.mark.full

PICTURE = "canvas => canvas.toDataURL()"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    need("valgrind")
    folder = tmp_path_factory.mktemp("roofline")
    program = build(folder / "kernels", "roofline/kernels.c", flags=("-O1", "-g"))
    # The view has to show a warning too.
    for name, events, repeats in (("simulated", ("-e", "CACHE"), 200), ("timed", (), 30_000)):
        run("pyrun", *events, "-o", folder / name, program, 1000, repeats, "chain", "polynomial")
    return folder / "simulated", folder / "timed"


def check_page(page, address, loops):
    visit(page, address).get_by_role("button", name="Roofline").click()
    table, details, canvas = (settle(page).locator(f"#roofline {part}") for part in ("table", ".details", "canvas"))
    titles = [f"{loop['function']} at kernels.c:{loop['line']}" for loop in loops[:2]]
    assert table.locator("tbody th").all_text_contents()[:2] == titles
    assert "may not have done the same work" in page.locator("#roofline .warning").text_content()
    assert loops[0]["verdict"] in details.text_content()

    first = canvas.evaluate(PICTURE)
    table.press("ArrowDown")
    assert settle(page).locator("#roofline h2").text_content() == titles[1]
    statement = {"chain": "x = b[i] / x + 1", "polynomial": "REAL x = b[i]"}[loops[1]["function"]]
    assert statement in "".join(details.locator(".looping").all_text_contents())
    second = canvas.evaluate(PICTURE)
    page.get_by_role("button", name="Fetched from memory").click()
    assert "fetched from memory" in canvas.get_attribute("aria-label")
    assert len({first, second, canvas.evaluate(PICTURE)}) == 3

    details.get_by_role("link", name="Show in the profile").click()
    assert loops[1]["function"] in settle(page).locator("#profile .details").text_content()


def test_the_view_shows_what_pyprof_reports(page, runs, tmp_path):
    loops = pyprof_json("roofline", *runs)["loops"]
    with serving(*runs, "--no-browser", opens_browser=True) as (address, _):
        check_page(page, address, loops)
    run("pyviewer", *runs, "--html", tmp_path / "page.html")
    check_page(page, (tmp_path / "page.html").as_uri(), loops)


def test_counts_alone_are_drawn_at_their_roofs_and_time_alone_has_no_view(page, runs):
    with serving(runs[0]) as (address, _):
        text = visit(page, address, "view=roofline").locator("#roofline").text_content()
        assert "Time is missing" in text
        assert "drawn at their roofs" in text
    with serving(runs[1]) as (address, _):
        assert visit(page, address).get_by_role("button", name="Roofline").is_hidden()
