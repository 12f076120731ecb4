"""Times `pystruct --lookup` against llvm-symbolizer as whole processes, and compares their answers.

Usage: python benchmarks/lookup.py [BINARY...]. The default is this interpreter's libpython.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

TIMED_ADDRESSES = 2_000
COMPARED_ADDRESSES = 20_000
REPEATS = 7


def default_binary() -> Path:
    library = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
    return library if sysconfig.get_config_var("Py_ENABLE_SHARED") else Path(sys.executable)


def random_addresses(binary: Path, count: int) -> bytes:
    with binary.open("rb") as stream:
        text = ELFFile(stream).get_section_by_name(".text")
    chooser = random.Random(1)
    return "".join(f"{text['sh_addr'] + chooser.randrange(text['sh_size']):#x}\n" for _ in range(count)).encode()


def cost(command: list[str], addresses: bytes) -> tuple[float, float]:
    """The CPU seconds and peak megabytes of one run."""
    with tempfile.TemporaryFile() as stdin:
        stdin.write(addresses)
        stdin.seek(0)
        process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def chains(command: list[str], addresses: bytes, frames: str, file: str, line: str) -> list[list[tuple[str, int]]]:
    """The file names and lines of each address's frames."""
    output = subprocess.run(command, input=addresses, stdout=subprocess.PIPE, check=True).stdout
    return [
        [(os.path.basename(frame[file]), frame[line]) if frame[line] else ("", 0) for frame in answer[frames]]
        for answer in map(json.loads, output.splitlines())
    ]


def commands(binary: Path) -> tuple[list[str], list[str]]:
    ours = [str(Path(sys.executable).parent / "pystruct"), str(binary), "--lookup", "--no-loops", "--nocache"]
    return ours, ["llvm-symbolizer", f"--obj={binary}", "--output-style=JSON"]


def compare_costs(binary: Path) -> None:
    ours, theirs = commands(binary)
    timed = random_addresses(binary, TIMED_ADDRESSES)
    runs = [(cost(ours, timed), cost(theirs, timed)) for _ in range(REPEATS)]
    print(f"{binary.name}: {TIMED_ADDRESSES:,} addresses, best of {REPEATS}")
    for name, costs in zip(("pystruct", "llvm-symbolizer"), zip(*runs, strict=True), strict=True):
        seconds, megabytes = min(costs)
        print(f"  {name:16} {seconds:5.2f} s of CPU  {megabytes:4.0f} MB")


def compare_answers(binary: Path) -> None:
    ours, theirs = commands(binary)
    compared = random_addresses(binary, COMPARED_ADDRESSES)
    found = chains(ours, compared, "frames", "file", "line")
    expected = chains(theirs, compared, "Symbol", "FileName", "Line")
    agreeing = sum(one == other for one, other in zip(found, expected, strict=True))
    print(f"{binary.name}: the same chain of files and lines at {agreeing:,} of {COMPARED_ADDRESSES:,} addresses")


if __name__ == "__main__":
    if not shutil.which("llvm-symbolizer"):
        sys.exit("this benchmark needs llvm-symbolizer, from the system package llvm")
    binaries = [*map(Path, sys.argv[1:])] or [default_binary()]
    # Costs come first: a child's peak memory starts from its parent's, which the answers inflate.
    for compare in (compare_costs, compare_answers):
        for path in binaries:
            compare(path)
