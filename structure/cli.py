"""The pystruct command. Each mode imports only what it needs, because --lookup is timed as a whole process."""

import argparse
import os
import sys
from pathlib import Path

from hpcscope import __version__
from hpcscope.command import run_command, say
from hpcscope.errors import HpcscopeError
from hpcscope.structure import remap
from hpcscope.structure.magic import GPU_DUMPS, is_gpu_file

COMMAND = "pystruct"

EXAMPLES = """\
examples:
  pystruct hpcscope-app-measurements      analyse the code that was sampled
  pystruct ./app                          write app.pystruct, for pyprof -S
  echo 0x1139 | pystruct ./app --lookup   print the frames and loops at an address
  pystruct ./app --show solve             print a function's loops and inlined calls
  pystruct kernel.cubin --gpucfg yes      analyse NVIDIA GPU code, loops included
"""


def _job_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of workers; give 1 or more")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=COMMAND,
        description="Recover functions, inlined calls, loops and source lines from CPU and GPU binaries.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    sources = "a directory made by pyrun, a trial's number (default: the latest), or a CPU or GPU binary"
    add("source", metavar="MEASUREMENTS|BINARY", nargs="?", help=sources)
    add("-j", "--jobs", metavar="N", type=_job_count, help="use at most N workers (default: by cores and memory)")
    add("--all", action="store_true", help="analyse the sampled binaries whole, not just the sampled addresses")
    add("--nocache", action="store_true", help="analyse again: ignore stored results, and leave the shared cache alone")
    add("-R", dest="remaps", metavar="OLD=NEW", type=remap.Remap.parse, action="append", default=[], help=remap.HELP)
    add("--no-loops", action="store_true", help="leave out loops")
    add("--gpucfg", choices=["yes", "no"], help="find loops and calls in GPU binaries (default: only in AMD's)")
    add("--gpu", metavar="NUMBER|TARGET", help="choose one of the GPU binaries in a file, such as 2 or sm_90")
    add("--version", action="version", version=f"hpcscope {__version__}")
    add = parser.add_argument_group("for a binary").add_mutually_exclusive_group().add_argument
    add("-o", "--output", metavar="FILE", type=Path, help="the structure file to write (default: NAME.pystruct)")
    add("--lookup", action="store_true", help="read hexadecimal link-time addresses from stdin and print JSON lines")
    add("--show", metavar="FUNCTION", help="print the loops and inlined calls of a function")
    add("--list-gpu", action="store_true", help="list the GPU binaries in a file")
    add("--calls", action="store_true", help="print the static call graph of a GPU binary")
    return parser


def _look_up(binary: Path, loops: bool, remaps: list[remap.Remap]) -> int:
    from hpcscope.structure.elf import ElfFile
    from hpcscope.structure.lookup import answers, parse_addresses
    from hpcscope.structure.recover import recover

    elf = ElfFile.open(str(binary))
    written, addresses = parse_addresses(sys.stdin.buffer.read() if sys.stdin else b"")
    structure = remap.remapped(recover(elf, addresses, loops=loops), remaps)
    if structure.warning:
        say(COMMAND, structure.warning)
    sys.stdout.writelines(answers(structure, written, addresses))
    return 0


def _run(options: argparse.Namespace) -> int:
    if not options.source.exists():
        raise HpcscopeError(f"{options.source} does not exist; name a directory that pyrun made, or a binary")
    if options.gpu is not None or options.list_gpu or options.calls or is_gpu_file(options.source):
        from hpcscope.structure.gpu.command import run_on_gpu_code

        return run_on_gpu_code(options)
    if options.lookup:
        return _look_up(options.source, not options.no_loops, options.remaps)
    if options.show is not None:
        from hpcscope.structure.show import show_function

        return show_function(options.source, options.show, options.remaps, loops=not options.no_loops)

    from hpcscope.structure.actions import analyse_binary, analyse_measurement

    if options.source.is_dir():
        status = analyse_measurement(
            options.source,
            options.jobs,
            options.remaps,
            whole=options.all,
            reuse=not options.nocache,
            loops=not options.no_loops,
        )
        if (options.source / GPU_DUMPS).is_dir():
            from hpcscope.structure.gpu.command import analyse_dumps

            analyse_dumps(options, options.source / GPU_DUMPS)
        return status

    from hpcscope.structure.gpu.command import analyse_embedded

    status = analyse_binary(
        options.source, options.output, options.remaps, reuse=not options.nocache, loops=not options.no_loops
    )
    analyse_embedded(options)
    return status


def _find_source(parser: argparse.ArgumentParser, word: str | None) -> Path:
    if word is not None and os.path.lexists(word):
        return Path(word)

    from hpcscope.runtime.trials.choice import Chooser, TooFewTrialsError

    try:
        return Chooser(lambda message: say(COMMAND, message)).one(word)
    except TooFewTrialsError as error:
        parser.error(str(error))


def _parse() -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args()
    for_binaries = {
        "--lookup": options.lookup,
        "-o": options.output,
        "--show": options.show is not None,
        "--gpu": options.gpu is not None,
        "--list-gpu": options.list_gpu,
        "--calls": options.calls,
    }
    option = next(filter(for_binaries.get, for_binaries), None)
    if option and options.source is None:
        parser.error(f"{option} is for a binary; name one")
    options.source = _find_source(parser, options.source)
    if option and os.path.isdir(options.source):
        parser.error(f"{option} is for a binary, but {options.source} is a directory")
    return options


def main() -> int:
    return run_command(COMMAND, lambda: _run(_parse()))
