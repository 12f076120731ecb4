"""pyprof --derive."""

import csv

import pytest

from hpcscope.runtime.model import Metric
from support.commands import error_line, pyprof_json, run

from .synthetic import SECOND, Frame, Process, Sample, calls, make_database

FAULTS = Metric("page-faults", "count", "page faults", sampled=True)
RATE = "--derive", "rate=page-faults/CPUTIME"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """`touch` also faults where it takes no time: under `load`, whose line 1 it shares."""
    samples = [
        Sample(calls("main", "solve"), 6 * SECOND),
        Sample(calls("main", "solve"), 12, metric=FAULTS),
        Sample(calls("main", "solve", "touch"), 2 * SECOND),
        Sample(calls("main", "solve", "touch"), 100, metric=FAULTS),
        Sample(calls("main", "load", "touch"), 300, metric=FAULTS),
        Sample(((Frame("main", 9),),), 4, metric=FAULTS),
    ]
    processes = [Process(samples, 0), Process([Sample(calls("main", "solve"), 2 * SECOND)], 1)]
    return make_database(tmp_path_factory.mktemp("derive") / "database", processes).path


def rates(rows):
    return [(row["name"], row["rate_exclusive"], row["rate_inclusive"]) for row in rows]


def test_a_formula_is_applied_to_the_sums_of_a_row(database):
    assert rates(pyprof_json("top", database, *RATE)) == [
        ("solve", 1.5, 11.2),
        ("touch", 200, 200),
        ("main", None, 41.6),
    ]
    tree = pyprof_json("tree", database, *RATE, "--rank", 0)
    assert rates(tree) == [("main", None, 52), ("solve", 2, 14), ("touch", 50, 50)]


def test_contexts_without_the_main_metric_count_too(database):
    callers = pyprof_json("callers", database, "touch", *RATE)
    assert rates(callers) == [("touch", 200, 200), ("solve", 50, 50), ("main", 50, 50)]
    plain = pyprof_json("callers", database, "touch")
    assert [{key: row[key] for key in plain[0]} for row in callers] == plain
    (line,) = pyprof_json("source", database, *RATE)
    assert (line["line"], line["exclusive"], line["rate_exclusive"]) == (1, 10, 41.2)


def test_top_orders_by_a_derived_metric_with_nulls_last(database):
    text = run("pyprof", "top", database, *RATE, "--derive", "one=1", "--metric", "rate", "--csv").stdout
    rows = [
        (row["name"], row["exclusive"], row["rate_exclusive"], row["one_inclusive"])
        for row in csv.DictReader(text.splitlines())
    ]
    assert rows == [
        ("touch", "400", "200.0", "1.0"),
        ("solve", "12", "1.5", "1.0"),
        ("main", "4", "", "1.0"),
        ("load", "0", "", "1.0"),
    ]


def test_text_shows_the_leading_cost(database):
    header, *rows = run("pyprof", "top", database, *RATE).stdout.splitlines()
    assert header.split()[-3] == "rate"
    assert [row.split()[-3:-1] for row in rows] == [["1.5", "solve"], ["200", "touch"], ["-", "main"]]


def test_errors_name_the_place(database):
    assert error_line("pyprof", "top", database, "--derive", "a=2*page-fault").endswith(
        "in 'a=2*page-fault' at character 5: this run has no metric page-fault; did you mean page-faults?"
    )
    assert "only `pyprof top`" in error_line("pyprof", "tree", database, *RATE, "--metric", "rate")
