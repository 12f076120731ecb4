"""Where the database goes, and traces that are not as they should be."""

import os
import random
import shutil
import subprocess
import sys

import pytest

from otf2_import.writing import Imported, writing
from support.commands import error_line, pyprof_json, run


def write_steps(folder, steps=100, **options):
    with writing(folder, ranks=2, **options) as trace:
        for rank, line in enumerate(trace.mains):
            with line.inside("main", 0, 10 * steps + 10):
                for step in range(1, steps + 1):
                    method = "mpi_recv" if rank else "mpi_send"
                    line.visit("MPI_Sendrecv", 10 * step, 10 * step + 5, (method, 1 - rank, trace.world, 0, 8))
    return folder / "traces.otf2"


@pytest.fixture
def anchor(tmp_path):
    return write_steps(tmp_path / "t")


def test_the_database_is_cached_until_the_trace_changes(anchor, cache, monkeypatch):
    before = sorted(anchor.parent.rglob("*"))
    assert pyprof_json(anchor)["metrics"]["CALLS"] == 202
    assert sorted(anchor.parent.rglob("*")) == before
    (manifest,) = cache.rglob("database.json")
    built = manifest.stat().st_mtime_ns
    run("pyprof", "top", anchor.parent)
    assert manifest.stat().st_mtime_ns == built

    unused = shutil.copytree(manifest.parent, manifest.parent.with_name("0" * 32))
    monkeypatch.setenv("HPCSCOPE_CACHE_MB", "0")
    shutil.rmtree(anchor.parent)
    assert pyprof_json(write_steps(anchor.parent, steps=3))["metrics"]["CALLS"] == 8
    assert (manifest.exists(), unused.exists()) == (True, False)


@pytest.mark.full
def test_a_cache_that_cannot_be_made(anchor, monkeypatch):
    monkeypatch.setenv("HPCSCOPE_CACHE", str(anchor / "cache"))
    assert "keep a database with -o" in run("pyprof", anchor).stderr


def test_a_missing_extra_gets_its_command(anchor):
    script = "import sys; sys.modules['otf2'] = None; from hpcscope.analysis.cli import main; sys.exit(main())"
    result = subprocess.run([sys.executable, "-c", script, anchor], capture_output=True, text=True, check=False)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, "pip install 'otf2" in line) == (1, True)


def raise_version(anchor):
    contents = bytearray(anchor.read_bytes())
    contents[8] = 99
    anchor.write_bytes(contents)


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (raise_version, "too new"),
        (lambda anchor: os.truncate(anchor.with_suffix(".def"), 100), "cannot be read"),
        pytest.param(lambda anchor: anchor.write_text("text"), "cannot be read", marks=pytest.mark.full),
        pytest.param(lambda anchor: anchor.with_suffix(".def").unlink(), "cannot be read", marks=pytest.mark.full),
        pytest.param(lambda anchor: shutil.rmtree(anchor.with_suffix("")), "cannot be read", marks=pytest.mark.full),
        pytest.param(lambda anchor: shutil.copy(anchor, anchor.with_stem("z")), "several runs", marks=pytest.mark.full),
    ],
)
def test_an_unusable_trace_gets_one_line(anchor, harm, words):
    harm(anchor)
    line = error_line("pyprof", anchor.parent)
    assert words in line
    assert str(anchor) in line


def test_a_truncated_location_costs_only_its_rest(anchor, tmp_path):
    hurt = anchor.with_suffix("") / "0.evt"  # rank 1's
    os.truncate(hurt, hurt.stat().st_size // 2)
    found = Imported(anchor, tmp_path / "db")
    assert found.values("CALLS", profile=0)["main;MPI_Sendrecv"] == 100
    assert 48 <= found.values("CALLS", profile=1)["main;MPI_Sendrecv"] <= 51
    (warning,) = found.rows("warnings")
    assert warning.topic.startswith("damage")
    assert "rank 1 (Master thread, traces/0.evt)" in warning.text
    assert (found.summary["complete"], found.summary["warnings"]) == (False, [warning.text])


@pytest.mark.full
def test_a_location_is_not_read_without_its_own_definitions(anchor):
    (anchor.with_suffix("") / "0.def").unlink()
    summary = pyprof_json(anchor)
    assert (summary["ranks"], summary["complete"]) == (1, False)
    assert "no events of rank 1" in summary["warnings"][0]


@pytest.mark.full
def test_a_crash_of_the_library_costs_one_location(anchor, tmp_path, monkeypatch):
    # The decoder opens a file that is named after the location just before it reads that.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def hook(event, facts):\n"
        "    if event == 'open' and str(facts[0]).endswith('/1') and facts[1] == 'w':\n"
        "        os.kill(os.getpid(), 9)\n"
        "sys.addaudithook(hook)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    summary = pyprof_json(anchor)
    assert (summary["metrics"]["MPI:RECEIVED"], summary["complete"]) == (800, False)
    assert "no events of rank 0" in summary["warnings"][0]


def test_regions_left_open_or_out_of_turn(tmp_path):
    with writing(tmp_path / "t") as trace:
        main, region = trace.main, trace.region
        main.leave(0, region("never entered"))
        main.enter(1, region("main"))
        with main.inside("outer", 2, 10):
            main.enter(4, region("jumped out of"))
        main.visit("last", 20, 25)
    found = Imported(tmp_path / "t", tmp_path / "db")
    assert found.values("REALTIME") == {"main": 11, "main;outer": 2, "main;outer;jumped out of": 6, "main;last": 5}
    assert [warning.topic.startswith("damage") for warning in found.rows("warnings")] == [True, True]


@pytest.mark.full
def test_a_long_location_that_is_cut_is_not_read_round_again(tmp_path):
    anchor = write_steps(tmp_path / "t", steps=40_000, chunk_size_events=256 << 10)
    assert pyprof_json(anchor)["metrics"]["MPI:SENT"] == 8 * 40_000
    hurt = anchor.with_suffix("") / "0.evt"
    os.truncate(hurt, hurt.stat().st_size * 3 // 4)
    assert pyprof_json(anchor)["metrics"]["MPI:RECEIVED"] == pytest.approx(8 * 30_000, rel=0.01)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(30))
def test_random_damage_gives_only_our_own_messages(anchor, seed):
    chance = random.Random(seed)
    file = chance.choice([anchor.with_suffix(".def"), *sorted(anchor.with_suffix("").glob("*.evt"))])
    contents = bytearray(file.read_bytes())
    for _ in range(chance.randint(1, 4)):
        contents[chance.randrange(len(contents))] = chance.randrange(256)
    file.write_bytes(contents)
    result = run("pyprof", "top", anchor, status=None)
    assert result.returncode in (0, 1)
    assert all(line.startswith("pyprof: ") for line in result.stderr.splitlines()), result.stderr
