"""Runs parallel jobs on this machine, and says who was measured."""

import os
import subprocess
from pathlib import Path

from hpcscope.runtime.measurement import open_measurement
from hpcscope.runtime.reader import read_process
from support.commands import BIN, pyprof_json
from support.lammps import LOCAL_MPI

PYRUN = BIN / "pyrun"


def job(*command, succeeds=True, **variables):
    result = subprocess.run(
        [*map(str, command)],
        env=os.environ | LOCAL_MPI | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert (result.returncode == 0) == succeeds, result.stderr
    return result


def side_by_side(command, variables_of_each):
    """Starts ranks as a launcher would. Gives the status of each, and what they wrote to stderr."""
    ranks = [
        subprocess.Popen([*map(str, command)], env=os.environ | variables, stderr=subprocess.PIPE, text=True)
        for variables in variables_of_each
    ]
    errors = "".join(rank.communicate(timeout=120)[1] for rank in ranks)
    assert "Traceback" not in errors, errors
    return [rank.returncode for rank in ranks], errors


def messages(stderr):
    return [line for line in stderr.splitlines() if line.startswith("pyrun: ")]


def script(name, text):
    path = Path(name).absolute()
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def processes(measurement):
    return [read_process(path) for path in open_measurement(Path(measurement)).process_files()]


def measured(measurement):
    """The last program, the rank and the job's size of each process."""
    found = [(os.path.basename(one.commands[-1][0]), one.rank, one.job_size) for one in processes(measurement)]
    return sorted(found, key=lambda process: (process[0], process[1] or 0))


def whole_job(size, program="app"):
    return [(program, rank, size) for rank in range(size)]


def directories():
    return sorted(path.name for path in Path().glob("*hpcscope*"))


def warnings(measurement, words=""):
    return [text for text in pyprof_json("summary", measurement)["warnings"] if words in text]
