"""Instrumented runs in other tools' formats, and through the Python API."""

import json
from collections import Counter

import pytest

import hpcscope
from calls.instrumented import VISITS_OF_PATHS, measure
from exchange.test_otf2 import Exported
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.formats.timeline import Timeline, cursor
from support.commands import run

pytestmark = pytest.mark.full
# The function that opens a named region comes again inside it.
SLICES = {name: count for name, count in VISITS_OF_PATHS.items() if name != "paths"}


@pytest.fixture(scope="module")
def paths(scenes, tmp_path_factory):
    return measure(tmp_path_factory.mktemp("paths"), scenes, "paths", options=["-t", "-e", "CPUTIME@1000"])


def durations(measured):
    database, found = Database(measured.path / "database"), {}
    timeline = Timeline(database)
    for profile in range(len(database.profiles)):
        stack = []
        for events in timeline.events(profile):
            for time, is_enter, function, *_ in zip(*(column.tolist() for column in events), strict=True):
                if is_enter:
                    stack.append((function, time))
                    continue
                entered, start = stack.pop()
                assert entered == function
                found.setdefault(database.functions[function].name, []).append(time - start)
        assert not stack
    return found


def assert_each_visit_is_one_slice(measured, *names):
    found, traced = durations(measured), measured.traced()
    assert {name: sorted(found[name]) for name in names} == {name: sorted(traced[name]) for name in names}


@pytest.mark.parametrize("rows", [50, cursor.ROWS_AT_ONCE])
def test_direct_recursion_nests(paths, monkeypatch, rows):
    monkeypatch.setattr(cursor, "ROWS_AT_ONCE", rows)
    assert_each_visit_is_one_slice(paths, *SLICES)


def test_so_does_recursion_past_the_limit_of_depth(scenes, tmp_path):
    assert_each_visit_is_one_slice(measure(tmp_path, scenes, "deep", options=["-t"]), "dive", "ping", "pong", "leaf")


def test_traces_have_a_slice_for_each_visit(paths, tmp_path):
    events = json.loads(run("pyprof", "export", "--format", "chrome", paths.path, "-o", "-").stdout)["traceEvents"]
    for visits in (Counter(one["name"] for one in events if one["ph"] in "BX"), Exported(paths.path, tmp_path).visits):
        assert {name: visits[name] for name in SLICES} == SLICES


@pytest.mark.parametrize("name", ["cube", "hpctoolkit"])
def test_profiles_keep_the_visits(paths, tmp_path, name):
    target = tmp_path / ("out.cubex" if name == "cube" else "out")
    run("pyprof", "export", "--format", name, paths.path, "-o", target)
    flat = hpcscope.open(target).flat().to_arrow().to_pydict()
    visits = dict(zip(flat["name"], flat["CALLS"], strict=True))
    assert {name: visits[name] for name in VISITS_OF_PATHS} == VISITS_OF_PATHS


def test_the_api_tells_functions_from_named_regions(paths):
    table = hpcscope.open(paths.path).regions().to_arrow().to_pydict()
    expected = {("function", name): count for name, count in VISITS_OF_PATHS.items()} | {("region", "phase"): 1}
    assert Counter(zip(table["kind"], table["name"], strict=True)) == expected
