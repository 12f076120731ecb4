"""What reports make of data that is hard to provoke from a real program."""

import csv
import io

import pytest

from hpcscope.analysis.report.names import shorten, without_templates
from hpcscope.analysis.report.screen import UNICODE, Screen
from hpcscope.analysis.report.units import percent
from hpcscope.runtime.model import Ending, Metric
from support.commands import error_line, folded, pyprof_json, run

from .synthetic import MILLISECOND, Process, Sample, calls, make_database
from .terminal import on_terminal

TABLES = ["summary", "top", "tree", "callers", "source"]


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """Forty ranks with every kind of loss."""
    samples = [
        *(Sample(calls("main", f"step{number}"), count=6) for number in range(15)),
        Sample(calls("<partial>", "lost"), count=4),
        Sample(calls("main", "<cut>", "deep"), count=6),
        Sample(calls("<unsampled>"), 3 * MILLISECOND, count=0),
    ]
    endings = {3: Ending.UNFINISHED, 4: Ending.UNFINISHED, 9: Ending.RUNNING}
    processes = [
        Process(samples, rank, endings.get(rank, Ending.EXITED), [f"process-{rank} is cut short at byte {rank}"], 2)
        for rank in range(40)
    ]
    return make_database(tmp_path_factory.mktemp("troubled") / "db", processes).path


def test_summary_counts_every_loss(troubled):
    summary = pyprof_json(troubled)
    counts = [summary[key] for key in ("ranks", "complete", "samples", "partial_unwinds", "dropped")]
    assert counts == [40, False, 4000, 160, 80]
    assert sum("cut short" in warning for warning in summary["warnings"]) == 40
    text = " ".join(run("pyprof", troubled).stdout.split())
    for fact in (
        "+/-1.5 points",
        "96.0% unwound to the root",
        "6.0% cut",
        "80 dropped",
        "15.0% of time unsampled",
        "ranks 3-4 did not finish",
        "rank 9 is still running",
        "(and 39 more like it)",
    ):
        assert fact in text


def test_a_troubled_summary_still_fits_one_screen(troubled):
    lines = on_terminal("db", cwd=troubled.parent).lines
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80


def test_ranks_can_be_selected(troubled):
    summary = pyprof_json(troubled, "--rank", "0,5-7", "--rank", "39-1000000000000")
    assert (summary["ranks"], summary["complete"], summary["metrics"]) == (5, True, {"CPUTIME": 0.1})
    assert folded(troubled, "--rank", 1)["<partial>", "lost"] == 1000
    assert "ranks 0-39" in error_line("pyprof", troubled, "--rank", 40)


def test_tables_warn_on_stderr(troubled):
    result = run("pyprof", "top", troubled, "--json")
    assert len(result.stderr.splitlines()) == 4
    assert "did not finish" in result.stderr


def test_counts_are_not_scaled_like_times(tmp_path):
    faults = Metric("page-faults", "count", "", sampled=True)
    make_database(tmp_path / "db", [Process([Sample(calls("a"), 12345, metric=faults), Sample(calls("b"))])])
    assert pyprof_json("top", tmp_path / "db")[0]["name"] == "b"
    assert [row["exclusive"] for row in pyprof_json("top", tmp_path / "db", "--metric", "page-faults")] == [12345]
    assert folded(tmp_path / "db", "--metric", "page-faults") == {("a",): 12345}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    (folder / "odd.c").write_bytes(b"=1+1 /* \x1b[2J [bold]\xff */\r\n")
    names = "=SUM(A1)", "a;b\nc", "[bold]red[/bold]", "\x1b[2Jclear", "\udcff"
    processes = [Process([Sample(calls(name)) for name in names])]
    return make_database(folder / "db", processes, file=folder / "odd.c", command=["\x1b[2J"]).path


@pytest.mark.parametrize("verb", TABLES)
def test_users_text_is_only_ever_text(awkward, verb):
    shown = on_terminal(verb, awkward, columns=150)
    assert "\x1b[2J" not in shown.raw
    assert any("[bold]" in line for line in shown.lines)
    for form in ((), ("--csv",), ("--json",)):
        assert "\x1b" not in run("pyprof", verb, awkward, *form).stdout


def test_awkward_names_in_csv_and_folded_stacks(awkward):
    assert "'=SUM(A1)" in [row[0] for row in csv.reader(io.StringIO(run("pyprof", "top", awkward, "--csv").stdout))]
    paths = folded(awkward)
    assert len(paths) == 5
    assert {len(path) for path in paths} == {1}


def test_source_is_coloured_on_a_terminal(shared_run):
    assert "\x1b[34mfor\x1b[0m" in on_terminal("source", shared_run.directory, "churn").raw


def test_a_tree_is_indented_where_there_is_room(tmp_path):
    stem = "start", "run", "loop", "step", "advance_everything"
    make_database(tmp_path / "db", [Process([Sample(calls(*stem, "a"), 2), Sample(calls(*stem, "b", "c"), 1)])])

    def shape(columns, *arguments):
        header, *lines = on_terminal(*arguments, columns=columns).lines
        return [line[header.index("Function") : header.index("Where")].rstrip() for line in lines]

    assert shape(150, "tree", tmp_path / "db")[:3] == ["start", "└─ run", "   └─ loop"]
    assert shape(60, "tree", tmp_path / "db")[3:] == ["→ step", "→ advance_everything", "├─ a", "└─ b", "   → c"]
    assert shape(60, "callers", tmp_path / "db", "c")[:2] == ["c", "← b"]


@pytest.mark.full
def test_a_stack_5000_frames_deep(tmp_path):
    stack = calls(*["ping", "pong"] * 2500)
    make_database(tmp_path / "db", [Process([Sample(stack), Sample(stack[:-1])])])
    assert {row["inclusive"] for row in pyprof_json("top", tmp_path / "db")} == {0.002}
    assert sorted(map(len, folded(tmp_path / "db"))) == [4999, 5000]
    assert len(pyprof_json("callers", tmp_path / "db", "ping")) == 3
    assert max(map(len, run("pyprof", "tree", tmp_path / "db").stdout.splitlines())) < 80
    assert len(on_terminal(tmp_path / "db").lines) < 24


def test_5000_threads_and_500_processes(tmp_path):
    threads = Process([Sample(calls("start", "work"), thread=thread) for thread in range(5000)])
    make_database(tmp_path / "db", [threads, *[Process([Sample(calls("main"))])] * 500])
    summary = pyprof_json(tmp_path / "db")
    assert (summary["processes"], summary["threads"], summary["metrics"]) == (501, 5500, {"CPUTIME": 5.5})


@pytest.mark.parametrize(
    ("width", "expected"),
    [
        (60, "lib::Table<std::pair<int, long>, char>::operator<<"),
        (45, "lib::Table<std::pair<…>, char>::operator<<"),
        (30, "lib::Table<…>::operator<<"),
        (22, "…Table<…>::operator<<"),
        (17, "Tabl…::operator<<"),
        (6, "opera…"),
    ],
)
def test_names_lose_their_least_telling_parts_first(width, expected):
    screen = Screen()
    screen.glyphs = UNICODE
    assert shorten("lib::Table<std::pair<int, long>, char>::operator<<", width, screen) == expected


@pytest.mark.parametrize("name", ["<partial>", "A::operator->", "operator<", "operator<<", "operator<=>", "operator>>"])
def test_not_every_angle_bracket_is_a_template(name):
    assert without_templates(name) == name
    assert without_templates(f"{name}<std::pair<int, long>>") == name


def test_percentages_never_round_to_none_or_all():
    assert [percent(share) for share in (0, 1e-6, 0.5, 0.99999, 1)] == ["0.0%", "<0.1%", "50.0%", "99.9%", "100.0%"]
