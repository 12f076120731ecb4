"""Compares what pyprof path predicts with the run time after really making the change.

The change is made through the environment, or for LAMMPS in its input. The two sides take turns.
"""

import os
import shutil
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

from openmp.programs import build_openmp

from mpi.libraries import Mpi
from support.commands import pyprof_json, run
from support.lammps import lammps_command

ROUNDS = 5
BALANCED = "balanced"


class Case(NamedTuple):
    title: str
    command: list
    changes: dict  # a factor for each function or kernel
    changed_command: list | None = None


def cases(folder):
    mpi = Mpi("openmpi", folder)
    delays = [*mpi.launcher(2), mpi.build("../causes/delays.c")]
    offload = mpi.build("../causes/offload.c", "-lOpenCL")
    threads = build_openmp(folder / "threads", "causes/threads.c", runtime="libgomp")
    source = lammps_command(500)[2]
    even = folder / "even.in"
    even.write_text(Path(source).read_text().replace("\nrun", "\nbalance 1.0 shift xyz 20 1.0\nrun"))
    lammps = [*mpi.launcher(2), *lammps_command(500)]
    return mpi.environment(POCL_DEVICES="pthread"), [
        Case("MPI pipeline, until the other stage limits it", [*delays, "pipeline"], {"planted": 0.25}),
        Case("MPI, the hottest function, which is hidden", [*delays, "hidden"], {"bulk": 0.25}),
        Case("MPI, two functions", [*delays, "hidden"], {"planted": 0.25, "common": 2}),
        Case("MPI, imbalance that alternates", [*delays, "uneven"], {BALANCED: 1}),
        Case("OpenMP with a serial part", [threads, "barriers"], {"planted": 0.25}),
        Case("Threads that are joined", [threads, "joins"], {"planted": 0.1}),
        Case("MPI and OpenCL, a kernel", [*mpi.launcher(2), offload, "blocking"], {"slow": 0.5}),
        Case(
            "Jacobi, until the device limits it", [*mpi.launcher(1), offload, "jacobi", "0.5"], {"relax_on_host": 0.25}
        ),
        Case(
            "LAMMPS with its balance command",
            lammps,
            {BALANCED: 1},
            [even if word == source else word for word in lammps],
        ),
    ]


def spans(folder, command, environment, *question):
    """The measured one and the predicted one."""
    shutil.rmtree(folder / "m", ignore_errors=True)
    events = ["-e", "gpu=opencl"] if any(str(word).endswith("offload") for word in command) else []
    run("pyrun", "-t", *events, "-o", "m", *command, cwd=folder, env=environment)
    report = pyprof_json("path", folder / "m", *question)
    return report["span"], report["predicted_span"]


def main(folder):
    os.environ["POCL_CACHE_DIR"] = str(folder / "pocl")
    environment, found = cases(folder)
    print(f"Seconds, medians of {ROUNDS} runs. Target: an error of at most 10%.")
    print(f"  {'':48}{'before':>8}{'predicted':>11}{'after':>8}{'error':>8}")
    for title, command, changes, changed_command in found:
        question = [
            "--what-if-balanced" if name == BALANCED else f"--what-if={name}={changes[name]}" for name in changes
        ]
        changed = changed_command or command, environment | {name: str(factor) for name, factor in changes.items()}
        rounds = [(*spans(folder, command, environment, *question), spans(folder, *changed)[0]) for _ in range(ROUNDS)]
        before, predicted, after = map(statistics.median, zip(*rounds, strict=True))
        print(f"  {title:48}{before:8.3f}{predicted:11.3f}{after:8.3f}{predicted / after - 1:+8.1%}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
