"""Opening from scripts and pools, and what can go wrong."""

import json
import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from analysis.synthetic import Process, make_database

import hpcscope
from python_api.conftest import copy_of_stored

# Makes every Python that starts think any work worth several processes, and note that it has started.
EAGER_WORKERS = """
import hpcscope.workers, sys
hpcscope.workers.SECONDS_WORTH_A_WORKER = 1e-12
print(*sys.orig_argv, file=open("started", "a"))
"""
UNGUARDED = """
import multiprocessing, hpcscope
print("once", flush=True)
def threads(source):
    return hpcscope.open(source, jobs=2).profiles().to_arrow().num_rows
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(threads, ["other/m"]))
print(threads("m"))
"""


@pytest.mark.full
def test_a_script_without_a_guard_runs_once_and_nothing_is_printed(tmp_path):
    copy_of_stored("mpi", tmp_path)
    copy_of_stored("mpi", tmp_path / "other")
    (tmp_path / "sitecustomize.py").write_text(EAGER_WORKERS)
    (tmp_path / "script.py").write_text(UNGUARDED)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}, "capture_output": True, "text": True}
    result = subprocess.run([sys.executable, "script.py"], check=False, **options)
    assert (result.stdout, result.stderr) == ("once\n[6]\n6\n", "")
    assert "--multiprocessing-fork" in (tmp_path / "started").read_text()


@pytest.mark.full
def test_a_read_only_run_outlives_its_temporary_database(tmp_path, monkeypatch):
    source = copy_of_stored("mpi", tmp_path)
    # Permissions do not bind root, so the builder's `access` is told what to answer.
    denial = f"import os; real = os.access; os.access = lambda path, mode: str(path) != '{source}' and real(path, mode)"
    (tmp_path / "sitecustomize.py").write_text(denial)
    monkeypatch.syspath_prepend(tmp_path)
    run = hpcscope.open(source)
    assert not (source / "database").exists()
    assert "read-only" in run.warnings[-1]
    assert run.select(start=0.1).messages().to_arrow().num_rows


@pytest.mark.full
def test_a_builder_that_is_killed_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(hpcscope.HpcscopeError, match="killed"):
        hpcscope.open(copy_of_stored("mpi", tmp_path))


@pytest.mark.full
def test_an_interrupt_leaves_no_process_behind(tmp_path, monkeypatch):
    stall = "import os, time; os.kill(os.getppid(), 2); time.sleep(60)"
    (tmp_path / "sitecustomize.py").write_text(stall)
    monkeypatch.syspath_prepend(tmp_path)
    before = psutil.Process().children()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        with pytest.raises(KeyboardInterrupt):
            hpcscope.open(copy_of_stored("mpi", tmp_path))
    finally:
        signal.signal(signal.SIGINT, handler)
    assert psutil.Process().children() == before


def test_many_runs_hold_no_descriptors(stored_gpu):
    hpcscope.open(stored_gpu)
    before = psutil.Process().num_fds()
    runs = [hpcscope.open(str(stored_gpu)) for _ in range(3)]
    assert psutil.Process().num_fds() <= before
    assert runs[0].command == ["./driver"]


def test_a_run_in_which_nothing_was_recorded_has_empty_tables(tmp_path):
    run = hpcscope.open(make_database(tmp_path / "db", [Process([])]).path)
    for table in (
        run.flat(),
        run.flat("loop"),
        run.tree(),
        run.tree("line"),
        run.values(),
        run.trace(),
        run.messages(),
    ):
        assert table.to_pandas().empty


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"rank": 7}, "rank= selects nothing; choose among ranks 0-1"),
        ({"rank": []}, "names no rank"),
        ({"rank": -1}, "names no rank"),
        ({"rank": 0.5}, "names no rank"),
        ({"thread": "a"}, "names no thread"),
        ({"start": float("nan")}, "not a time"),
        ({"end": "soon"}, "not a time"),
        ({"start": 2, "end": 1}, "end= must be later than start="),
        ({"region": "solve"}, "region"),
        ({"region": 3}, "names no region"),
        ({"metric": ["CPUTIME", "IO:WRIT"]}, "did you mean IO:WRITE"),
        ({"metric": 3}, "names no metric"),
    ],
)
def test_a_wrong_selection(recursive, chosen, message):
    with pytest.raises(hpcscope.HpcscopeError, match=message):
        hpcscope.open(recursive).select(**chosen)


def test_a_wrong_request(recursive, tmp_path):
    with pytest.raises(hpcscope.HpcscopeError, match="function, loop, line"):
        hpcscope.open(recursive).flat("file")
    with pytest.raises(hpcscope.HpcscopeError, match="1 or more"):
        hpcscope.open(recursive, jobs=0)
    source = shutil.copytree(recursive, tmp_path / "db")
    manifest = json.loads((source / "database.json").read_text())
    manifest["run"]["trace"] = False
    (source / "database.json").write_text(json.dumps(manifest))
    with pytest.raises(hpcscope.HpcscopeError, match="pyrun -t"):
        hpcscope.open(source).trace()
    (source / "values.parquet").write_bytes(b"PAR1")
    with pytest.raises(hpcscope.HpcscopeError, match=r"damaged.*values\.parquet"):
        hpcscope.open(source)


@pytest.mark.full
@pytest.mark.parametrize("name", ["absent", "-j", "x" * 300, "a\0b", "broken.otf2", "\udcff"], ids=ascii)
def test_a_wrong_source_is_named(tmp_path, monkeypatch, capfd, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.otf2").write_text("not a trace")
    with pytest.raises(hpcscope.HpcscopeError) as caught:
        hpcscope.open(name)
    assert name in str(caught.value) or repr(name) in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_a_missing_library_gets_its_install_command(recursive, monkeypatch):
    run = hpcscope.open(recursive)
    monkeypatch.setitem(sys.modules, "hatchet", None)
    with pytest.raises(hpcscope.HpcscopeError, match="pip install llnl-hatchet"):
        run.to_hatchet()
    table = run.flat()
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(hpcscope.HpcscopeError, match="pip install pandas"):
        table.to_pandas()


@pytest.mark.full
def test_arrow_tables_need_no_pandas(stored_gpu, tmp_path):
    (tmp_path / "pandas.py").write_text("raise ImportError")
    code = "import sys, hpcscope; run = hpcscope.open(sys.argv[1])\n"
    code += "print(run.tree().to_arrow().num_rows > 0, run.gpu_operations().to_arrow().num_rows)"
    assert subprocess.check_output([sys.executable, "-c", code, stored_gpu], text=True, cwd=tmp_path) == "True 4\n"
