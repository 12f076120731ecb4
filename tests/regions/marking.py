"""Builds and measures programs that mark regions."""

from support.commands import pyprof_json, run
from support.machines import OPTIMISED
from support.tools import PROGRAMS, ROOT, build

INCLUDE = ROOT / "src/hpcscope/include"
FLAGS = (*OPTIMISED, f"-I{INCLUDE}", f"-I{PROGRAMS}/shim", "-pthread")


def build_marked(folder, source, *flags, compiler="gcc"):
    return build(folder / source.partition(".")[0], f"regions/{source}", compiler=compiler, flags=[*FLAGS, *flags])


def measure(folder, *command, **options):
    """The measurements, and what the program printed."""
    return folder / "m", run("pyrun", "-o", folder / "m", *command, **options).stdout


def regions_of(source, *options):
    return {";".join(row["path"]): row for row in pyprof_json("regions", source, *options)}


def visits_of(source):
    return {path: row["visits"] for path, row in regions_of(source).items()}
