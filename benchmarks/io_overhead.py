"""What -e IO adds to each kind of call, and how much it slows programs that do little but I/O."""

import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.commands import BIN
from support.tools import build

HERE = Path(__file__).resolve().parent
PYRUN = [BIN / "pyrun", "-q", "-o", "out"]
TOOLS = {"alone": [], "-e IO": [*PYRUN, "-e", "IO"], "-e IO -t": [*PYRUN, "-e", "IO", "-t"]}
PROGRAMS = {
    "sort": ["sort", "--parallel=1", "lines", "-o", "sorted"],
    "gzip": ["gzip", "-1kf", "lines"],
}


def launch(folder, tool, *command):
    """What it prints, and its CPU seconds."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.check_output([*tool, *command], cwd=folder, text=True)
    return output, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def calls(folder, rounds):
    program, best = build(folder / "calls", HERE / "io_calls.c"), {}
    for _ in range(rounds):
        for name, tool in TOOLS.items():
            for line in launch(folder, tool, program)[0].splitlines():
                call, each = line.split("\t")
                times = best.setdefault(call, {})
                times[name] = min(times.get(name, float("inf")), float(each))
    print(f"A call at depth 8, and what is added to it. Best of {rounds} runs.")
    for call, times in best.items():
        alone = times.pop("alone")
        added = (f"{name} {each - alone:+6.0f} ns {each / alone:5.2f}x" for name, each in times.items())
        print(f"  {call:22}{alone:8.1f} ns", *added, sep="   ")


def programs(folder, rounds):
    (folder / "lines").write_text("".join(f"{number * 7919 % 1000003:040}\n" for number in range(10**6)))
    print(f"CPU seconds on a million lines under pyrun, and with -e IO. Best of {rounds} runs.")
    for name, command in PROGRAMS.items():
        pairs = [[launch(folder, tool, *command)[1] for tool in (PYRUN, TOOLS["-e IO"])] for _ in range(rounds)]
        without, measured = map(min, zip(*pairs, strict=True))
        print(f"  {name:22}{without:8.2f} s {measured:8.2f} s {measured / without:5.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for part in (calls, programs):
            part(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 5)
