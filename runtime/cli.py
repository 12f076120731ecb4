"""The pyrun command. It runs before every measured program, so it imports little."""

import os
import sys

import hpcscope
from hpcscope.errors import printable
from hpcscope.runtime import directory, events, kept, launch, scratch
from hpcscope.runtime.failure import FAILED, LaunchError
from hpcscope.runtime.launchers import known
from hpcscope.runtime.options import parse_options
from hpcscope.runtime.program import check_measurable, find_program
from hpcscope.runtime.request import Request

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from hpcscope.runtime.launchers.rank import Rank

HELP = """\
usage: pyrun [-e EVENT]... [-t] [-o DIR] [-m NAME] [--] COMMAND [ARG...]

Run a command, and measure it and every process that it starts. Then type `pyprof`, or `pyprof list`.
For a parallel job, put pyrun before or after mpirun, srun or torchrun.

  -e, --event EVENT[@RATE]  what to measure (default: CPUTIME@f200); RATE is fHERTZ, or a period
                            in microseconds or in events. For GPUs: gpu=nvidia, gpu=nvidia,pc, gpu=amd, gpu=opencl
  -t, --trace               also record when each sample was taken
  -o, --output DIR          where to record (default: hpcscope-COMMAND-measurements, numbered if that exists)
  -m, --setup NAME          take options from [setup.NAME] in hpcscope.toml, here or in a folder above
  --note TEXT               a remark on this run, for `pyprof list`
  -r, --retain-recursion    keep every frame of a function that calls itself
  --delay TIME              start measuring after this long, as in 30, 500ms or 10m
  --duration TIME           stop measuring this long after that
  -ds, --delay-sampling     start measuring when the program calls hpcscope_start()
  --ranks LIST              measure only these ranks of a parallel job, as in 0,4-7
  -f, --fraction FRACTION   measure only this share of the ranks, evenly spread, as in 0.25 or 1/4
  --filter FILE             with -e CALLS, leave out the functions that this Score-P filter file excludes
  --cache-sizes [LIST]      with -e CACHE, run again for each size, as in 16K,64K,1M or 16K-4M
  --cache-function NAME     with -e CACHE, simulate only this function and what it calls
  --max-size SIZE           record at most this much on each node, as in 500M
  --scratch DIR             record on this node-local storage, and move each file to the output at exit
  --cupti PATH              the libcupti for gpu=nvidia, or its folder (default: CUDA's, else NVIDIA's wheel)
  -q, --quiet               print nothing but errors

  -L, --list-events         list the events, and whether this machine can measure them
  --collect DIR             fetch what a killed run left on this node's scratch storage
  --include-dir             print where hpcscope.h is
  -V, --version
  -h, --help

pyrun ends as the command ends. Its own failures exit with 125, 126 (not executable) or 127 (not found).
"""


def _say(message: str) -> None:
    if sys.stderr:
        try:
            os.write(2, os.fsencode(f"pyrun: {printable(message)}\n"))
        except OSError:
            return  # a closed or full stderr must not keep the program from running


def _own_rank() -> "Rank | None":
    if not known.inherited():
        return None

    from hpcscope.runtime.launchers.rank import own_rank

    return own_rank()


def _complain(message: str, rank: "Rank | None") -> None:
    if rank:
        from hpcscope.runtime.launchers.errors import say_once

        say_once(rank, message, _say)
    else:
        _say(message)


def _request(options: dict[str, list[str]]) -> Request:
    if "setup" not in options:
        return Request(options)

    from hpcscope.runtime.setups import request_with_setup

    return request_with_setup(options)


def _claim(request: Request, program: str, command: list[str], rank: "Rank | None") -> directory.NewDirectory:
    if rank:
        from hpcscope.runtime.launchers.joining import join

        return join(rank, program, command, request)
    name = known.launched_program(command) or program
    output = directory.claim(request.output) if request.output else directory.claim_default(name)
    try:
        output.describe(command, request)
    except LaunchError:
        output.remove()
        raise
    return output


def _measure(request: Request, command: list[str], rank: "Rank | None") -> None:
    if not command or not command[0]:
        raise LaunchError("no command to run; try `pyrun ./program`, or see `pyrun --help`")
    program = find_program(command[0])
    check_measurable(program, launch.find_library(launch.SHIM))
    notes = [
        f"gpu={vendor} will measure nothing on this machine, since {objection}"
        for vendor, objection in request.gpu_objections.items()
        if objection
    ]
    if rank and rank.size and request.ranks and request.ranks[0][0] >= rank.size:
        notes.append(f"--ranks names none of this launch's {rank.size} ranks")
    above_tick = events.is_above_tick(request.events)
    if above_tick and (objection := events.above_tick_objection()):
        above_tick = False
        notes.append(f"sampling at {10**6 // events.tick_us()} Hz, the kernel's tick, since {objection}")

    output = _claim(request, program, command, rank)
    try:
        environment = launch.shim_environment(request, output, rank.launcher if rank else None, above_tick=above_tick)
        if not request.output:
            notes.append(f"recording into {output.path}; give that to pyprof")
        if request.is_labelled and output.enrolment:
            notes.append(output.enrolment.announcement)
        if not request.scratch and (kind := scratch.network_file_system(output.path)):
            notes.append(f"{output.path} is on {kind}, where recording can stall the program; try --scratch /tmp")
        for note in notes if output.is_first and not request.quiet else []:
            _say(note)
        if output.is_first:
            kept.keep_programs([program, *command[1:]])
        launch.start(program, command, environment, request, output, _say, is_rank=bool(rank))
    except LaunchError:
        output.remove()
        raise


def _collect(name: str) -> None:
    from pathlib import Path

    from hpcscope.runtime.collect import collect

    if not os.path.isfile(os.path.join(name, directory.MANIFEST)):
        raise LaunchError(f"{name} is not a measurement directory; give --collect the directory that -o named")
    moved, left = collect(Path(name), job_is_over=True)
    _say(f"files collected on {os.uname().nodename}: {moved}; still in use or on other nodes: {left}")


def main() -> int:
    rank = _own_rank()
    try:
        options, command = parse_options(sys.argv[1:])
        if "help" in options:
            print(HELP, end="")
        elif "version" in options:
            print(f"pyrun (hpcscope) {hpcscope.__version__}")
        elif "list-events" in options:
            print(events.event_list(), end="")
        elif "include-dir" in options:
            print(os.path.join(hpcscope.__path__[0], "include"))
        elif "collect" in options:
            _collect(options["collect"][-1])
        else:
            _measure(_request(options), command, rank)
    except LaunchError as error:
        _complain(str(error), rank)
        return error.status
    except OSError as error:
        _complain(str(error), rank)
        return FAILED
    return 0
