"""Python frames, named regions, I/O and the heap, as the page shows them."""

import sys

import pyarrow.parquet as pq
import pytest

from support.commands import run
from support.tools import PROGRAMS
from viewing.browsing import serving, settle, visit
from viewing.timelines import Timeline
from window.checks import report


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phases")
    options = ("-t", "-e", "IO", "-e", "MEMLEAK", "-o", "m")
    run("pyrun", *options, sys.executable, PROGRAMS / "viewing/phases.py", cwd=folder)
    return folder / "m"


def middle_of(measured, name):
    """Of a region's only visit, in seconds from the start."""

    tables = {one: pq.read_table(measured / f"database/{one}.parquet").to_pylist() for one in ("regions", "profiles")}
    functions = pq.read_table(measured / "database/functions.parquet")["name"].to_pylist()
    function = pq.read_table(measured / "database/contexts.parquet")["function"].to_pylist()
    (row,) = (row for row in tables["regions"] if functions[function[row["context"]]] == name)
    return (row["time_ns"] + row["duration_ns"] / 2 - tables["profiles"][0]["start_ns"]) / 1e9


def check_page(page, address, measured):
    visit(page, address)
    regions = page.get_by_label("Named regions").locator("th").all_text_contents()
    assert sorted(regions) == ["<b>load</b>", "save", "solve", "sweep"]
    assert regions.index("sweep") == regions.index("solve") + 1
    assert "64.00 MiB" in page.get_by_label("The heap, by call path").locator("tr").nth(1).text_content()
    assert "3.00 MiB" in page.get_by_label("I/O, by file").locator("tr", has_text="result.bin").text_content()
    page.get_by_label("Named regions").get_by_text("sweep").click()
    assert settle(page).locator("#profile .badge", has_text="region").count()

    for name, nest, is_full in (("sweep", "solve > sweep", True), ("save", "save", False)):
        middle = middle_of(measured, name)
        view = Timeline(page, address, f"from={middle - 0.05}&to={middle + 0.05}")
        assert f"Region: {nest}" in view.hover(0.5, 0.8)
        assert len({view.pixel(0.9, 0.05), view.pixel(0.9, 0.9)}) == 2
        page.locator(".trace-heap").hover()
        amount, unit = page.text_content(".trace-tip").split()[:2]
        assert (unit.startswith("MiB") and float(amount) >= 64) == is_full


def test_the_file(page, measured, tmp_path):
    run("pyviewer", measured, "--html", tmp_path / "run.html")
    check_page(page, (tmp_path / "run.html").as_uri(), measured)


@pytest.mark.full
def test_the_server(page, measured):
    with serving(measured) as (address, _):
        check_page(page, address, measured)


@pytest.mark.full
def test_a_part_of_the_run(page, measured):
    (solve,) = (row for row in report("regions", measured) if row["name"] == "solve")
    with serving(measured, "--region", "solve") as (address, _):
        visit(page, address)
        assert page.text_content("header mark") == "Only region solve"
        assert page.get_by_label("Named regions").locator("th").all_text_contents() == ["solve", "sweep"]
        assert sum(Timeline(page, address).seconds.values()) < 1.2 * solve["elapsed"]
    with serving(measured, "--from", str(middle_of(measured, "save"))) as (address, _):
        assert "Region: save" in Timeline(page, address).hover(0.02, 0.8)
