"""The trace view on simulated jobs, whose traces are known exactly."""

import urllib.error
import urllib.request

import pytest

from causes.simulator import MS, Job
from hpcscope.runtime.mpi.model import Message
from support.commands import run
from viewing.browsing import serving, settle, visit
from viewing.timelines import Timeline

HOSTILE = '</script><img src=x onerror="document.title=1">,"*'
# Just under the top of each of two rows, clear of names and arrows.
FIRST, SECOND = 0.05, 0.55
ON_FIRST_PATH, ON_SECOND_PATH = 0.465, 0.965


def as_file(source, folder):
    run("pyviewer", source, "--html", folder / "run.html")
    return (folder / "run.html").as_uri()


@pytest.fixture(scope="module")
def late_sender(tmp_path_factory):
    """One second long. Rank 1 waits for a message from 0.4 s to 0.8 s, and rank 0 in a barrier from 0.9 s."""
    job = Job(2)
    for rank, name, ms in [(0, "setup", 200), (1, "setup", 200), (0, "slow", 600), (1, "fast", 200)]:
        job.work(rank, name, ms * MS)
    job.eager(0, 1)
    job.work(0, HOSTILE, 100 * MS)
    job.work(1, "finish", 200 * MS)
    job.collective("Barrier")
    return job.save(tmp_path_factory.mktemp("late") / "database")


@pytest.fixture(scope="module")
def served(late_sender):
    with serving(late_sender) as (address, _):
        yield address


@pytest.fixture(scope="module")
def stored(late_sender):
    return as_file(late_sender, late_sender.parent)


@pytest.fixture(params=["served", "stored"])
def either(request):
    return request.getfixturevalue(request.param)


def test_the_picture_its_statistics_and_hostile_names(page, either):
    view = Timeline(page, either)
    assert view.names(FIRST, 0.19, 0.21, 0.79, 0.81, 0.91) == ["setup", "slow", "slow", HOSTILE, "MPI_Barrier"]
    assert view.names(SECOND, 0.19, 0.21, 0.39, 0.41, 0.81) == ["setup", "fast", "fast", "MPI_Recv", "finish"]
    expected = {
        "setup": 0.4,
        "slow": 0.6,
        "fast": 0.2,
        "MPI_Recv": 0.4,
        "finish": 0.2,
        HOSTILE: 0.1,
        "MPI_Barrier": 0.1,
    }
    assert view.seconds == pytest.approx(expected, abs=0.005)
    assert ("enough for this whole trace" in view.notes) == either.startswith("file:")
    assert "Estimated" in page.text_content(".trace-statistics")
    assert [view.names(y, 0.1, 0.6, canvas="summary") for y in (0.25, 0.75)] == [
        ["setup", "MPI_Recv"],
        ["setup", "slow"],
    ]
    assert len(set(view.pixels(0.24))) > len(set(view.pixels(FIRST))), "names are written in the bars"

    assert HOSTILE in view.hover(0.85, FIRST)
    view.click(0.85, FIRST)
    assert view.stack == [HOSTILE, "main"]
    usual = view.colours
    page.locator(".trace-statistics").get_by_title(HOSTILE).click()
    settle(page)
    assert [name for name, colour in view.colours.items() if colour == usual[name]] == [HOSTILE]
    assert page.locator("img").count() == 0
    assert page.title() != "1"


def test_overlays_and_arrows(page, either):
    view = Timeline(page, either)
    plain, ink = view.pixels(0.5), page.evaluate("getComputedStyle(document.body).color")
    view.press("c")
    assert [view.pixel(x, ON_FIRST_PATH) == ink for x in (0.1, 0.7, 0.85)] == [True, True, False]
    assert [view.pixel(x, ON_SECOND_PATH) == ink for x in (0.1, 0.7, 0.85)] == [False, False, True]

    view.press("c", "w")
    line = view.pixels(SECOND)
    stripes = [len(set(line[int(x * len(line)) :][:12])) for x in (0.3, 0.6, 0.9)]
    assert stripes == [1, 2, 1]
    assert "Waits for rank 0: late sender" in view.hover(0.6, SECOND)
    assert "Waits for rank 1: barrier" in view.hover(0.95, FIRST)

    view.press("w", "b")
    assert view.pixel(0.5, FIRST) == "rgb(213, 94, 0)" != view.pixel(0.1, FIRST)
    assert "to blame for about 400.0 ms, 80.0% of all waiting" in view.hover(0.5, FIRST)
    assert "blame" not in view.hover(0.6, SECOND)
    assert "2 waits" in view.notes

    view.press("b", "m")
    assert "1 arrow" in view.notes
    changed = [x / len(plain) for x, colour in enumerate(view.pixels(0.5)) if colour != plain[x]]
    assert changed
    assert changed == pytest.approx([0.8] * len(changed), abs=0.005)
    assert view.address == {"view": "trace", "arrows": "1"}


@pytest.mark.full
def test_a_small_window_in_which_the_notes_take_room_from_the_rows(page, either):
    page.set_viewport_size({"width": 700, "height": 400})
    view = Timeline(page, either, "overlay=path,waiting,blame&arrows=1")
    assert view.pixel(0.5, FIRST) == "rgb(213, 94, 0)"
    assert page.evaluate("document.documentElement.scrollWidth") == 700


def test_the_mouse_and_the_address(page, served):
    view = Timeline(page, served)
    view.drag((0.3, FIRST), (0.5, FIRST))
    assert view.shares == pytest.approx({"slow": 0.5, "fast": 0.25, "MPI_Recv": 0.25}, abs=0.01)
    view.click(0.75, SECOND)
    assert view.stack == ["MPI_Recv", "site", "main"]
    keys, picture = view.address, view.pixels(SECOND)
    assert [float(keys[key]) for key in ("from", "to", "cursor", "row")] == pytest.approx(
        [0.3, 0.5, 0.45, 1], abs=0.002
    )

    view = Timeline(page, served, page.url.partition("&")[2])
    assert (view.pixels(SECOND), view.stack[0]) == (picture, "MPI_Recv")
    assert view.colours["MPI_Recv"] in {view.pixel(0.9, y / 40, "depths") for y in range(8)}

    view.hover(0.5, FIRST)
    page.mouse.wheel(0, -240)
    page.wait_for_url(lambda url: f"from={keys['from']}&" not in url)
    page.keyboard.down("Shift")
    view.drag((0.1, FIRST), (0.6, FIRST))
    page.keyboard.up("Shift")
    assert float(view.address["from"]) == pytest.approx(0.3, abs=0.003)
    page.get_by_title("Show site in the profile").click()
    assert (view.address["view"], view.address["tab"]) == ("profile", "top-down")
    assert view.address["context"].isdigit()


@pytest.mark.full
def test_enter_needs_no_focus_and_an_old_search_does_not_hide_a_frame(page, served):
    view = Timeline(page, served, "find=nothing&zoom=1")
    page.keyboard.press("Enter")
    page.locator(".trace-stack button", has_text="Profile").first.click()
    assert view.address["view"] == "profile"
    assert not {"find", "zoom"} & view.address.keys()


def test_the_keyboard_and_depths(page, served):
    view = Timeline(page, served)
    page.focus(".trace-rows")
    view.press("+", "ArrowRight")
    assert [float(view.address[key]) for key in ("from", "to")] == pytest.approx([0.35, 0.85], abs=0.001)
    view.press("Enter")
    assert view.stack == ["slow", "main"]
    view.press("ArrowDown", "]")
    assert (view.stack[0], view.row_count, view.names(FIRST, 0.5)) == ("MPI_Recv", 1, ["MPI_Recv"])
    view.press("PageUp")
    assert view.names(FIRST, 0.4) == ["slow"]
    view.press("0", ",")
    assert view.shares == {"main": 1}
    view.press(".")
    assert view.shares["site"] == pytest.approx(0.25, abs=0.002)
    view.press("p")
    assert "MPI_Recv" in view.shares


def test_filters_patterns_and_themes(page, served):
    view = Timeline(page, served, "from=9&to=x&depth=-3&row=77&scroll=5&cursor=&overlay=none")
    assert view.row_count == 2
    view.type("Filter rows", "rank 1")
    assert set(view.shares) == {"setup", "fast", "MPI_Recv", "finish"}
    view.type("Filter rows", "gpu")
    assert page.get_by_text("No row fits this filter").is_visible()
    page.get_by_text("show all").click()
    settle(page)

    view.type("Colour by name", "mpi*recv|barrier, SLOW")
    colours = view.colours
    assert colours["MPI_Recv"] == colours["MPI_Barrier"] == view.pixel(0.6, SECOND) == "rgb(213, 94, 0)"
    assert colours["slow"] == view.pixel(0.6, FIRST) == "rgb(0, 114, 178)"
    page.get_by_label("Light or dark").click()
    settle(page)
    assert view.pixel(0.1, FIRST) == view.colours["setup"] != colours["setup"]


@pytest.fixture(scope="module")
def fine_grained(tmp_path_factory):
    """Steps of far less than the sampling period."""
    job = Job(2)
    for _ in range(2000):
        for rank in range(2):
            job.work(rank, "first", 310_000, sampled_by_clock=True)
        job.eager(0, 1)
        for rank in range(2):
            job.work(rank, "second", 103_000, sampled_by_clock=True)
        job.collective("Barrier")
    return job.save(tmp_path_factory.mktemp("fine") / "database")


@pytest.mark.full
def test_steps_between_samples_and_too_many_arrows(page, fine_grained):
    with serving(fine_grained) as (address, _):
        view = Timeline(page, address, "arrows=1")
        assert (view.shares["first"], view.shares["second"]) == pytest.approx((310 / 415, 103 / 415), abs=0.02)
        assert "60 of 2,000 arrows" in view.notes
        view = Timeline(page, address, "from=0.415&to=0.415415")
        assert view.names(FIRST, 0.1, 0.7, 0.8) == ["first", "first", "second"]


@pytest.mark.full
def test_sleep_and_polling(page, tmp_path):
    job = Job(1)
    job.work(0, "before", 100 * MS)
    job.ranks[0].now += 200 * MS
    job.call(0, "Test", (Message.POLLS, -1, -1, 0, 0), until=400 * MS)
    job.ranks[0].now = 300 * MS
    job.work(0, "between_polls", 100 * MS)
    with serving(job.save(tmp_path / "database")) as (address, _):
        view = Timeline(page, address)
        assert view.seconds == pytest.approx({"before": 0.1, "between_polls": 0.1}, abs=0.004)
        assert "Not running" in view.hover(0.5, FIRST)


@pytest.mark.parametrize(
    ("question", "complaint"),
    [
        ("picture?rows=2&start=0&end=1&columns=1", "each row must be a whole number from 0 to 1"),
        ("picture?rows=0&start=5&end=1&columns=1", "end must be"),
        ("picture?rows=0&start=0&end=1&columns=99999999999", "columns must be"),
        ("overlay?rows=0&start=0&end=1&columns=1&name=x", "name must be one of"),
    ],
)
def test_bad_questions(served, question, complaint):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        opener.open(f"{served.replace('?token=', '')}/api/trace/{question}")
    with refusal.value:
        assert complaint in refusal.value.read().decode()


def test_a_run_without_a_trace(page, tmp_path):
    run("pyrun", "-o", tmp_path / "m", "sh", "-c", "exit 0")
    visit(page, as_file(tmp_path / "m", tmp_path), "view=trace")
    assert "This run has no trace" in page.text_content("#trace")
    assert "pyrun -t" in page.text_content("#trace")


@pytest.mark.full
def test_more_rows_than_pixels(page, tmp_path):
    job = Job(1000)
    for rank in range(1000):
        job.work(rank, "low" if rank < 250 else "high", 50 * MS)
    with serving(job.save(tmp_path / "database")) as (address, _):
        view = Timeline(page, address)
        assert "of 1,000 rows are drawn" in view.notes
        assert view.seconds == pytest.approx({"low": 12.5, "high": 37.5}, abs=0.3)
        assert view.names(0.2, 0.5) + view.names(0.3, 0.5) == ["low", "high"]
        view.drag((0.2, 0.5), (0.4, 0.6))
        assert (view.row_count, view.shares) == (pytest.approx(100, abs=3), {"high": 1})
        view.type("Filter rows", "249-250, rank 999")
        assert view.shares == pytest.approx({"low": 1 / 3, "high": 2 / 3}, abs=0.001)


@pytest.mark.full
def test_a_trace_too_large_for_overlays_and_for_a_file(page, tmp_path):
    job = Job(1)
    own = job.ranks[0]
    own.calls = [(4000 * call, 1000, own.context("MPI_Iprobe")) for call in range(2_000_001)]
    own.now = 4000 * len(own.calls)
    source = job.save(tmp_path / "database")
    with serving(source) as (address, _):
        for place in (address, as_file(source, tmp_path)):
            view = Timeline(page, place, "overlay=path")
            assert f"run: pyprof path {source}" in view.notes
            assert view.shares["MPI_Iprobe"] == pytest.approx(0.25, abs=0.02)
    assert "at most 500,000 records, so the trace is reduced: steps under 16.00 µs" in view.notes
