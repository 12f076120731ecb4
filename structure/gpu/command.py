"""Chooses the action for the parts of a pystruct command line that concern GPU binaries."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from hpcscope.command import say
from hpcscope.structure.actions import COMMAND
from hpcscope.structure.gpu import actions
from hpcscope.structure.gpu.containers import GpuBinary
from hpcscope.structure.gpu.recover import recover
from hpcscope.structure.modules import FOLDER
from hpcscope.structure.remap import remapped
from hpcscope.structure.show import print_trees
from hpcscope.structure.store import SUFFIX

EMBEDDED_SUFFIX = ".gpu"


def _gpucfg(options: argparse.Namespace) -> bool | None:
    default = None if options.show is None else True
    return False if options.no_loops else {"yes": True, "no": False}.get(options.gpucfg, default)


def _embedded_folder(options: argparse.Namespace) -> Path:
    stem = str(options.output).removesuffix(SUFFIX) if options.output else options.source.name
    return Path(stem + EMBEDDED_SUFFIX)


def run_on_gpu_code(options: argparse.Namespace) -> int:
    """For a GPU binary, a container of some, or a host binary of which only the GPU code is wanted."""
    binaries = actions.required_binaries(options.source)
    if options.list_gpu:
        return actions.list_binaries(binaries)
    is_query = options.lookup or options.calls or options.show is not None
    if len(binaries) > 1 and options.gpu is None and not is_query:
        return 0 if _analyse_into(_embedded_folder(options), binaries, options) else 1
    binary = actions.choose(options.source, binaries, options.gpu)
    structure = remapped(recover(binary, options.calls or _gpucfg(options)), options.remaps)
    if structure.warning:
        say(COMMAND, structure.warning)
    if options.lookup:
        return actions.look_up(binary, structure)
    if options.show is not None:
        return print_trees(structure, options.show, binary.path)
    if options.calls:
        return actions.print_calls(structure)
    return actions.write_structure(binary, structure, options.output)


def analyse_embedded(options: argparse.Namespace) -> None:
    _analyse_into(_embedded_folder(options), actions.usable_binaries([options.source], actions.binaries_of), options)


def analyse_dumps(options: argparse.Namespace, dumps: Path) -> None:
    binaries = actions.usable_binaries(sorted(dumps.glob("[!.]*")), actions.required_binaries)
    _analyse_into(options.source / FOLDER, binaries, options)


def _analyse_into(folder: Path, binaries: Iterable[GpuBinary], options: argparse.Namespace) -> int:
    return actions.analyse_into(folder, binaries, options.jobs, _gpucfg(options), reuse=not options.nocache)
