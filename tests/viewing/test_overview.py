"""The overview says what pyprof's summary says."""

import pytest
from analysis.synthetic import SECOND, Process, Sample, Sum, calls, make_database
from playwright.sync_api import expect

from support.commands import pyprof_json, run
from viewing.browsing import serving, settle, visit

HOSTILE = 'f</script><img src=x onerror="document.title=1">&amp;'


def rank(number, work_s):
    samples = [
        Sample(calls("main", HOSTILE), work_s * SECOND, count=200 * work_s),
        Sample(calls("main", "MPI_Barrier"), (60 - work_s) * SECOND, count=200 * (60 - work_s)),
    ]
    waiting = Sum(calls("main", "MPI_Barrier"), (60 - work_s) * SECOND)
    return Process(samples, rank=number, mpi=[waiting], warnings=[f"<b>{HOSTILE}"], host=HOSTILE)


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    ranks = [rank(number, 58 if number == 2 else 14) for number in range(4)]
    folder = tmp_path_factory.mktemp("overview") / "db"
    return make_database(folder, ranks, file=f"/src/{HOSTILE}.c", command=["./app", HOSTILE]).path


@pytest.fixture(scope="module", params=["server", "file"])
def address(request, database):
    if request.param == "file":
        run("pyviewer", database, "--html", file := database.parent / "run.html")
        yield file.as_uri()
    else:
        with serving(database) as (address, _):
            yield address


def test_its_figures_are_the_summarys(page, address, database):
    summary = pyprof_json(database)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    visit(page, address)
    assert {url.partition(":")[0] for url in requested} <= {"data", "about", address.partition(":")[0]}

    (finding,) = summary["findings"]
    assert page.locator("#findings h3").all_inner_texts() == [finding["title"]]
    assert HOSTILE in finding["title"]
    assert page.locator("#findings .gain b").inner_text() == f"{finding['gain_share']:.1%}"
    assert page.locator("#findings code").first.inner_text() == finding["command"]

    total = sum(summary["time"].values())
    expect(page.get_by_label("The split of time")).to_contain_text(f"{summary['time']['mpi'] / total:.1%} MPI")
    expect(page.get_by_label("Balance across ranks")).to_contain_text(f"{summary['efficiency']['load_balance']:.1%}")
    assert page.locator("#costliest tr").nth(1).inner_text().split("\t")[:2] == ["100.0 s", "41.7%"]
    trust = page.get_by_label("How far to trust this")
    expect(trust).to_contain_text(f"{summary['samples']:,}")
    expect(trust).to_contain_text(f"<b>{HOSTILE}")
    assert page.locator("img").count() == 0
    assert page.title() == "app · hpcscope"


def test_keys_links_and_themes(page, address):
    visit(page, address)
    expect(page.locator("#balance-readout")).to_have_text("rank 2: 58.00 s compute, 2.32× the mean; 2.00 s in MPI")  # noqa: RUF001
    page.locator("#overview canvas").press("ArrowRight")
    expect(page.locator("#balance-readout")).to_contain_text("rank 3: 14.00 s")

    page.locator("#findings a").first.click()
    expect(settle(page).locator("#profile")).to_contain_text(HOSTILE)
    page.go_back()
    expect(page.locator("#findings")).to_be_visible()
    page.keyboard.press("3")
    expect(page.locator("#trace")).to_be_visible()
    assert page.url.endswith("view=trace")

    page.get_by_label("Light or dark").click()
    page.reload()
    expect(settle(page).locator("#trace")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 24, 29)")
