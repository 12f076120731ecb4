"""What pyrun adds to a run: start-up, memory, disk, and LAMMPS's CPU time. Each is set against the run alone."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.commands import BIN, pyprof_json
from support.lammps import LOCAL_MPI, lammps_command
from support.machines import OPTIMISED
from support.tools import PROGRAMS, build

HERE = Path(__file__).resolve().parent


class Runner:
    def __init__(self, folder):
        self.output = folder / "m"

    def measured(self, *command, options=("-t",)):
        shutil.rmtree(self.output, ignore_errors=True)
        return [BIN / "pyrun", "-q", *options, "-o", self.output, *command]

    def added(self, figure, command, rounds, options=("-t",)):
        """The figure under pyrun, less that of the run alone."""
        pairs = [(figure(command), figure(self.measured(*command, options=options))) for _ in range(rounds)]
        alone, measured = map(statistics.median, zip(*pairs, strict=True))
        return measured - alone

    def recorded_bytes(self):
        return sum(path.stat().st_size for path in (self.output / "processes").iterdir())


def run(command):
    """Its output, its wall-clock seconds, and its resource usage."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, env=os.environ | LOCAL_MPI)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command[0]} failed")
    return output, time.perf_counter() - began, usage


def printed(command):
    return float(run(command)[0])


def milliseconds(command):
    return run(command)[1] * 1000


def report(name, value, unit, target=None):
    print(f"  {name:62} {value:8.2f} {unit:3}" + (f"  (target: at most {target})" if target else ""), flush=True)


def start_up(runner, crowd):
    print("Added start-up")
    report("pyrun /bin/true", runner.added(milliseconds, ["/bin/true"], 41), "ms", 35)
    report("LAMMPS and its libraries, 0 steps", runner.added(milliseconds, lammps_command(0), 21), "ms", 50)
    for count in (200, 2000):
        seconds = runner.added(printed, [crowd, "processes", count], 5)
        report(f"each of {count:,} further processes, by fork and exec", seconds / count * 1000, "ms", 1.5)
        report("  and its file", runner.recorded_bytes() / count / 1024, "KB")
    for count in (500, 5000):
        report(
            f"each of {count:,} short threads", runner.added(printed, [crowd, "threads", count], 5) / count * 1e6, "us"
        )
        report("  and its records", runner.recorded_bytes() / count / 1024, "KB")


def wrapped_calls(runner, crowd):
    print("Added to a call under -e REALTIME")
    for name, title in [("writes", "a write that does not block"), ("locks", "a free mutex")]:
        report(title, runner.added(printed, [crowd, name, 10**6], 7, options=["-e", "REALTIME"]) * 1000, "ns")


def memory_and_disk(runner, crowd):
    print("Added memory and disk")
    report(
        "resident, LAMMPS",
        runner.added(lambda command: run(command)[2].ru_maxrss / 1024, lammps_command(100), 3),
        "MB",
        8,
    )
    few, many = (runner.added(printed, [crowd, "idle", count], 3) for count in (1, 1001))
    report("resident, each idle thread", (many - few) / 1000, "KB", 100)
    for seconds in (1, 10):
        fast = ["-e", "CPUTIME@f10000"]
        alone = printed([crowd, "work", 0])
        traced = printed(runner.measured(crowd, "work", seconds, options=[*fast, "-t"])) - alone
        report(f"resident, {seconds} s at 10 kHz with -t", traced, "KB")
        printed(runner.measured(crowd, "work", seconds, options=fast))
        report(f"file, {seconds} s at 10 kHz without -t", runner.recorded_bytes() / 1024, "KB")


def cpu_seconds_side_by_side(commands):
    """Runs them at once on one core, so that the machine's changes of speed hit all alike."""
    core = {min(os.sched_getaffinity(0))}
    options = {
        "stdout": subprocess.DEVNULL,
        "env": os.environ | LOCAL_MPI,
        "preexec_fn": lambda: os.sched_setaffinity(0, core),
    }
    processes = [subprocess.Popen(list(map(str, command)), **options) for command in commands]
    usages = [os.wait4(process.pid, 0)[2] for process in processes]
    return [usage.ru_utime + usage.ru_stime for usage in usages]


def lammps(runner):
    steps = round(200 * 10 / float(re.search(r"Loop time of (\S+)", run(lammps_command(200))[0])[1]))
    command = lammps_command(steps)
    print(f"LAMMPS, {steps} steps (10 s), at the default rate with -t")
    added = []
    for _ in range(5):
        alone, measured = cpu_seconds_side_by_side([command, runner.measured(*command)])
        added.append((measured / alone - 1) * 100)
    report(f"added CPU time (median of {min(added):.2f} to {max(added):.2f})", statistics.median(added), "%", 1)
    samples, traced_bytes = pyprof_json("summary", runner.output)["samples"], runner.recorded_bytes()
    run(runner.measured(*command, options=()))
    report(
        "trace, by the size of the files, for each sample", (traced_bytes - runner.recorded_bytes()) / samples, "B", 8
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        program = build(folder / "crowd", HERE / "crowd.c", flags=[*OPTIMISED, f"-I{PROGRAMS}/shim"])
        start_up(Runner(folder), program)
        wrapped_calls(Runner(folder), program)
        memory_and_disk(Runner(folder), program)
        lammps(Runner(folder))
