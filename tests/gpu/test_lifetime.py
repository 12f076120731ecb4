"""The GPU core when a call, a thread or the program ends in an unusual way, or has not ended."""

import subprocess
import time

import pytest

from gpu.scripts import call, play, record
from hpcscope.runtime.reader import read_process
from support.commands import BIN, folded, pyprof_json, run


def kernels(measurement):
    return [(row["calls"], row["total"]) for row in pyprof_json("gpu", measurement)["kernels"]]


def test_the_flush_thread_does_not_outlive_the_programs_threads(driver, tmp_path):
    arguments = ["-q", "-e", "gpu=nvidia", "-o", tmp_path / "m", driver]
    assert run("pyrun", *arguments, input="retire\nsleep 250\nwatch", timeout=30).stdout == "SIGTERM is open\n"
    assert kernels(tmp_path / "m") == [(1, 1e-6)], "the last flush comes after the program's exit handler"


def test_setgid_gets_an_answer_from_the_flush_thread(driver, tmp_path):
    """glibc opens its signal for a program's first thread by itself; the child's flush thread is not the first."""
    run("pyrun", "-q", "-e", "gpu=nvidia", "-o", tmp_path / "m", driver, input="fork\nsetgid", timeout=30)


@pytest.mark.parametrize("program", ["/bin/true", "/absent"])
def test_what_runs_at_an_exec_is_counted_once(driver, tmp_path, program):
    orders = ["watch", f"exec {program}", "finish", "watch"]
    assert kernels(play(driver, tmp_path / "m", *orders)) == ([(1, 0)] if program == "/bin/true" else [(2, 1e-6)])


def test_the_last_flush_comes_before_a_second_vendors_exit_handlers(driver, tmp_path):
    assert kernels(play(driver, tmp_path / "m", "second_vendor", "watch")) == [(1, 0)]


def test_a_call_that_was_never_left_does_not_swallow_later_ones(driver, tmp_path):
    measurement = play(driver, tmp_path / "m", "abandon", f"deeper {call('launch', 1)}", record(1, 0, 1000, "k"))
    assert [path[-2:] for path in folded(measurement, "--metric", "GKER:COUNT")] == [("launch", "k")]


@pytest.mark.full
def test_a_tally_that_is_read_while_it_changes_gives_no_warning(driver, tmp_path):
    command = [BIN / "pyrun", "-q", "-e", "gpu=nvidia", "-o", tmp_path / "m", driver]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as job:
        try:
            job.stdin.write("launches 4000000000 1")
            job.stdin.close()
            while not any(getattr(read_process(path), "gpu", None) for path in tmp_path.glob("m/processes/*.hpcs")):
                assert job.poll() is None
                time.sleep(0.05)
            (path,) = tmp_path.glob("m/processes/*.hpcs")
            assert {warning for _ in range(300) for warning in read_process(path).warnings} == set()
        finally:
            job.kill()
