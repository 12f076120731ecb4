"""The Compare view says what `pyprof diff` says."""

import pytest
from analysis.synthetic import SECOND, Process, Sample, calls, make_database
from playwright.sync_api import expect

from hpcscope.runtime.model import Metric
from support.commands import pyprof_json, run
from viewing.browsing import serving, settle, visit

HOSTILE = 'f</script><img src=x onerror="document.title=1">&amp;'
VISITS = Metric("CALLS", "count", "", sampled=False)


def invent(folder, seconds):
    samples = [Sample(calls("main", name), amount * SECOND, count=200 * amount) for name, amount in seconds.items()]
    samples.append(Sample(calls("main", "solve"), 7 * seconds["solve"], metric=VISITS))
    return make_database(folder, [Process(samples)]).path


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    return (
        invent(folder / "old", {"solve": 20, "assemble": 30, "report": 9}),
        invent(folder / "new", {"solve": 32, "assemble": 31, "report": 4, HOSTILE: 3}),
    )


@pytest.fixture(scope="module", params=["server", pytest.param("file", marks=pytest.mark.full)])
def address(request, runs):
    if request.param == "file":
        run("pyviewer", *runs, "--html", file := runs[0].parent / "both.html")
        yield file.as_uri()
    else:
        with serving(*runs, "--no-browser", opens_browser=True) as (address, _):
            yield address


def test_two_runs_open_on_their_changes(page, address, runs):
    visit(page, address)
    expect(page.locator("#pair")).to_have_text(f"{runs[0]} → {runs[1]}")
    expect(page.locator("#overall")).to_contain_text("CPUTIME grew by 11.0 s (18.6%)")
    assert page.locator("#compare tbody a").all_inner_texts() == ["solve", "report", HOSTILE, "assemble"]
    assert page.locator("#compare tbody td:nth-child(5)").all_inner_texts()[:2] == ["+12.00 s", "\u22125.00 s"]
    assert page.locator("#compare .tag").all_inner_texts() == ["new"]
    assert page.locator("img").count() == 0


@pytest.mark.full
def test_verdicts_choices_and_links(page, address, runs):
    visit(page, address)
    verdicts = page.locator("#compare tbody td:last-child")
    assert verdicts.all_inner_texts() == [row["verdict"] for row in pyprof_json("diff", *runs)]
    page.get_by_role("button", name="Beyond noise only").press("Enter")
    expect(verdicts).to_have_text(["changed"] * 3)
    page.get_by_label("Find a row").fill("REPO")
    expect(page.locator("#compare tbody th")).to_have_text(["report"])
    page.get_by_label("Find a row").fill("")
    page.get_by_role("button", name="Call paths").click()
    page.locator("#compare select").select_option("CALLS")
    page.reload()
    expect(page.locator("#compare tbody th")).to_have_text(["solve ← main"])
    expect(page.locator("#compare tbody td:nth-child(5)")).to_have_text(["+84"])
    page.locator("#compare tbody a").click()
    expect(settle(page).locator("#profile .costs [aria-selected=true]")).to_contain_text("solve")


@pytest.mark.full
def test_a_view_that_is_not_offered_does_not_open(page, address, runs):
    visit(page, address, "view=cache")
    expect(page.locator("#compare")).to_be_visible()
    with serving(runs[0]) as (alone, _):
        visit(page, alone, "view=compare")
        expect(page.locator("#overview")).to_be_visible()
        expect(page.get_by_role("button", name="Compare")).to_have_count(0)


@pytest.mark.full
def test_runs_without_a_common_metric(page, tmp_path):
    counted = make_database(tmp_path / "counted", [Process([Sample(calls("main"), 7, metric=VISITS)])]).path
    timed = make_database(tmp_path / "timed", [Process([Sample(calls("main"))])]).path
    run("pyviewer", counted, timed, "--html", tmp_path / "both.html")
    visit(page, (tmp_path / "both.html").as_uri())
    expect(page.locator("#compare")).to_contain_text("no metric in common")
