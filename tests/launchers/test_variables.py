"""Ranks that are started by the test, with the variables that each launcher documents."""

import os
import sys
import time
from pathlib import Path

import pytest

from hpcscope.runtime.blocks import read_header
from launchers.jobs import (
    PYRUN,
    directories,
    job,
    measured,
    messages,
    processes,
    script,
    side_by_side,
    warnings,
    whole_job,
)
from support.commands import error_line, run
from support.tools import need

BATCH_SCRIPT = {"SLURM_JOB_ID": "7", "SLURM_PROCID": "0", "SLURM_NTASKS": "64"}
VARIABLES = {
    "srun": "SLURM_JOB_ID=7 SLURM_STEP_ID={launch} SLURM_PROCID={rank} SLURM_STEP_NUM_TASKS={size}",
    "aprun": "PALS_APID=5c1-{launch} PALS_RANKID={rank} PMI_RANK={rank} PMI_SIZE={size}",
    "flux-shell": "FLUX_JOB_ID=ƒ2d{launch} FLUX_TASK_RANK={rank} FLUX_JOB_SIZE={size} PMI_RANK={rank} PMI_SIZE={size}",
    "jsrun": "LSB_JOBID=7 PMIX_NAMESPACE={launch} JSM_NAMESPACE_RANK={rank} JSM_NAMESPACE_SIZE={size}",
    "torchrun": "TORCHELASTIC_RUN_ID=none MASTER_PORT=2950{launch} RANK={rank} WORLD_SIZE={size}",
}
DEFAULT = "hpcscope-app-measurements"


def variables(rank, size, launcher="srun", launch=1):
    words = VARIABLES[launcher].format(rank=rank, size=size, launch=launch).split()
    return BATCH_SCRIPT | dict(word.split("=") for word in words)


def ranks(size, **which):
    return [variables(rank, size, **which) for rank in range(size)]


@pytest.mark.parametrize("launcher", VARIABLES)
def test_two_launches_whose_ranks_start_in_turn(app, launcher):
    for rank, launch in (1, 1), (0, 2), (0, 1), (1, 2):
        job(PYRUN, app, launch, **variables(rank, 2, launcher, launch))
    for name, launch in (DEFAULT, "1"), (f"{DEFAULT}-2", "2"):
        assert measured(name) == whole_job(2)
        assert {process.commands[0][1] for process in processes(name)} == {launch}


@pytest.mark.parametrize("launcher", VARIABLES)
def test_pyrun_outside(app, launcher):
    starts = [f'env {VARIABLES[launcher].format(rank=rank, size=2, launch=1)} "$@"' for rank in range(2)]
    job(PYRUN, script(launcher, "\n".join(["sleep 0", *starts])), app, **BATCH_SCRIPT)
    assert measured(DEFAULT) == whole_job(2)


@pytest.mark.parametrize("agent", [["torchrun"], ["-u", "-m", "torch.distributed.run"]])
def test_torchruns_agent_is_known_by_its_script_or_module(app, agent):
    text = "import os, subprocess, sys\nfor rank in '01':\n"
    text += (
        "  subprocess.run(sys.argv[1:], env=os.environ | dict(RANK=rank, WORLD_SIZE='2', TORCHELASTIC_RUN_ID='none'))"
    )
    Path("torch/distributed").mkdir(parents=True)
    for name in "torchrun", "torch/distributed/run.py", "torch/__init__.py":
        Path(name).write_text("" if "__init__" in name else text)
    job(PYRUN, "-o", "m", sys.executable, *agent, app, **variables(0, 1))
    assert measured("m") == whole_job(2)


def test_many_ranks_at_once_pass_over_what_is_there(app):
    run("pyrun", app)
    Path(f"{DEFAULT}-2").mkdir()
    Path(f"{DEFAULT}-2/notes").touch()
    Path(f"{DEFAULT}-3/processes").mkdir(parents=True)
    statuses, errors = side_by_side([PYRUN, app], ranks(24))
    assert (statuses, len(messages(errors))) == ([0] * 24, 1)
    assert measured(f"{DEFAULT}-4") == whole_job(24)
    assert len(directories()) == 4


def test_a_rank_waits_for_a_manifest_that_is_being_written(app):
    job(PYRUN, "-o", "m", app, **variables(0, 2))
    Path("m/measurement.json").rename("whole")
    Path("m/measurement.json").touch()
    finish = "sleep 0.5; cat whole >m/measurement.json"
    job("sh", "-c", f"({finish}) & {PYRUN} -o m {app}", **variables(1, 2))
    assert measured("m") == whole_job(2)


def test_launches_with_the_same_variables_do_not_mix(app):
    for _ in range(2):
        side_by_side([PYRUN, app], ranks(2, launcher="torchrun"))
    assert [measured(name) for name in directories()] == [whole_job(2)] * 2


@pytest.mark.parametrize("inherited", [BATCH_SCRIPT, variables(0, 1) | {"SLURM_STEP_ID": "4294967290"}, {"RANK": "3"}])
def test_inherited_variables_make_no_rank(app, inherited):
    job("sh", "-c", f"{PYRUN} {app}; {PYRUN} {app}", **inherited)
    assert [measured(name) for name in directories()] == [[("app", None, None)]] * 2
    job(PYRUN, "-o", DEFAULT, app, succeeds=False, **inherited)


def test_all_ranks_measure_the_same_time(app):
    for rank in range(2):
        job(PYRUN, "-o", "m", "--delay", "60", "--duration", "5", app, **variables(rank, 2))
        time.sleep(0.2)
    windows = set()
    for process in processes("m"):
        with process.path.open("rb") as file:
            header = read_header(file)
        to_epoch = header["start_epoch_ns"] - header["start_ns"]
        windows.add((header["window_start_ns"] + to_epoch, header["window_end_ns"] + to_epoch))
    ((start, end),) = windows
    assert end - start == 5 * 10**9


def test_ranks_with_other_options_are_refused(app):
    job(PYRUN, "-o", "m", app, **variables(0, 2))
    assert "other options" in job(PYRUN, "-t", "-o", "m", app, succeeds=False, **variables(1, 2)).stderr


@pytest.mark.parametrize(("arguments", "status"), [(["-e", "CPUTIM", "true"], 125), (["./no-loader"], 126)])
def test_an_error_is_told_once_and_leaves_nothing(arguments, status):
    script("no-loader", "").write_bytes(b"\0")
    statuses, errors = side_by_side([PYRUN, "-q", *arguments], ranks(3))
    assert (statuses, len(messages(errors)), directories()) == ([status] * 3, 1, [])


@pytest.mark.parametrize(
    ("options", "started", "missing"),
    [([], [0, 3], "ranks 1-2,4"), (["--ranks", "1-3"], [0, 1, 3], "rank 2"), (["-f", "1/2"], [0, 1, 2, 4], None)],
)
@pytest.mark.full
def test_missing_ranks(app, options, started, missing):
    side_by_side([PYRUN, *options, "-o", "m", app, 50], [variables(rank, 5) for rank in started])
    expected = [f"{missing} of 5 left no data"] if missing else []
    assert [text.partition(";")[0] for text in warnings("m", "left no data")] == expected
    assert ("left no data" in run("pyprof", "top", "m").stderr) == bool(missing)


def test_a_long_list_of_missing_ranks_is_cut(app):
    job(PYRUN, "-f", "1/2", "-o", "m", app, **variables(0, 40))
    assert warnings("m", "ranks 2,4,6,8,10,12,14,16,... (19 in all) of 40 left no data")


def test_a_subset_with_none_of_the_jobs_ranks(app):
    (message,) = messages(side_by_side([PYRUN, "--ranks", "9", "-o", "m", app], ranks(2))[1])
    assert "none of this launch's 2 ranks" in message
    assert "no measured process" in error_line("pyprof", "m")


@pytest.mark.parametrize(
    ("cpu_of_each", "threads", "in_turn", "expected"),
    [
        ([0, 0], 1, False, "2 busy threads of ranks 0-1"),
        ([0], 3, False, "3 busy threads of rank 0"),
        ([0, 1], 1, False, None),
        ([0, 0], 1, True, None),
    ],
)
@pytest.mark.full
def test_oversubscribed_cores(app, cpu_of_each, threads, in_turn, expected):
    allowed = sorted(os.sched_getaffinity(0))
    if max(cpu_of_each) >= len(allowed):
        pytest.skip("needs two CPUs")
    size = len(cpu_of_each)
    each = [variables(rank, size) | {"CPU": str(allowed[cpu])} for rank, cpu in enumerate(cpu_of_each)]
    command = [PYRUN, "-o", "m", "sh", "-c", f"{need('taskset')} -c $CPU {app} 400 {threads}; true"]
    for group in [[one] for one in each] if in_turn else [each]:
        side_by_side(command, group)
    told = f"cores are oversubscribed: {expected} shared CPU {allowed[0]} on {os.uname().nodename}"
    assert [text.partition(";")[0] for text in warnings("m", "oversubscribed")] == ([told] if expected else [])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *((["--ranks", text], "bad list") for text in ("", "1,", "3-1", "-1", "1-2-3", "²", "9" * 400)),
        *((["-f", text], "bad fraction") for text in ("", "0", "1.5", "1/0", "1/2/3", "nan", "-0.5", ".")),
        (["-f", "0.5", "--ranks", "0"], "one of them"),
    ],
)
def test_bad_subsets(options, words):
    assert words in error_line("pyrun", *options, "true", status=125)
