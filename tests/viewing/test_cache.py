"""The Cache view says what `pyprof cache` says."""

import re

import pytest
from playwright.sync_api import expect

from cache_analysis.patterns import simulate, simulate_sweeps
from support.commands import pyprof_json, run
from viewing.browsing import serving, settle, visit

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def measurement(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("cache"), "patterns.c", *["by_columns", "by_columns", "gather"] * 10)


@pytest.fixture(scope="module")
def document(measurement):
    return pyprof_json("cache", measurement)


@pytest.fixture(scope="module", params=["server", "file", "first of two", "first of two in a file"])
def address(request, measurement, tmp_path_factory):
    sources, folder = [measurement], tmp_path_factory.mktemp("page")
    if "two" in request.param:
        run("pyrun", "-o", folder / "timed", measurement.parent / "program")
        sources.append(folder / "timed")
    if "file" in request.param:
        run("pyviewer", *sources, "--html", folder / "run.html")
        yield (folder / "run.html").as_uri()
    else:
        # Sources must come before any option.
        with serving(*sources, "--no-browser", opens_browser=True) as (address, _):
            yield address


def test_problems_are_ranked_beside_their_source(page, address, document):
    visit(page, address, "view=cache")
    expect(page.locator("#cache .figures")).to_contain_text("Simulated")
    titles = [f"{number}. {row['title']}" for number, row in enumerate(document["problems"], 1)]
    assert len(titles) == 2
    expect(page.locator("#cache h3")).to_have_text(titles)
    marked = page.locator("#cache tr[aria-current]")
    expect(marked).to_contain_text("flat[i * columns + j]")
    expect(marked).to_contain_text("12.5%")
    expect(page.locator("#cache tr:has(mark)")).to_contain_text("for (int j")
    page.locator("#cache .parts").press("ArrowDown")
    expect(marked).to_contain_text("flat[shuffled[i]]")
    expect(marked).to_be_in_viewport()


def test_tables_have_the_reports_rows(page, address, document):
    visit(page, address, "view=cache&parts=nonsense&part=-7.5")
    for title, table in (("Loops", "loops"), ("Lines", "lines"), ("Functions", "functions"), ("Call paths", "paths")):
        page.locator("#cache").get_by_role("button", name=title).click()
        first = settle(page).locator("#cache [aria-selected=true]")
        expect(first).to_contain_text(document[table][0]["name"])
        expect(first).to_contain_text(f"{document[table][0]['misses']:,}")


def test_a_finding_leads_to_its_problem_and_that_to_the_profile(page, measurement):
    with serving(measurement) as (address, _):
        visit(page, address)
        expect(page.locator("#overview .gain").first).to_contain_text("of the simulated cost")
        page.get_by_role("link", name="Show the cache's problems").nth(1).click()
        expect(page.locator("#cache [aria-selected=true]")).to_contain_text("Random access in gather")
        page.get_by_role("link", name="Show in the profile").click()
        expect(page.locator("#profile")).to_contain_text("flat[shuffled[i]]")


def test_the_curve_is_read_by_keyboard(page, tmp_path):
    measurement, first = simulate_sweeps(tmp_path)
    with serving(measurement) as (address, _):
        visit(page, address, "view=cache")
        readout, canvas = page.locator("#curve-readout"), page.locator("#cache canvas")
        canvas.press("ArrowRight")
        expect(readout).to_contain_text(f"at {first // 1024} KiB")
        expect(readout).to_contain_text("12.5% in just_beyond")
        canvas.press("ArrowRight")
        expect(readout).to_contain_text(re.compile(r"(?<!\d)0\.[01]% in just_beyond"))
