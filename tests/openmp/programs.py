"""Builds OpenMP programs, and reads their call paths."""

import re
import subprocess
from collections import Counter
from pathlib import Path

from support.commands import folded
from support.machines import OPTIMISED
from support.tools import build, missing, need

RUNTIMES = {"libgomp": "gcc", "libomp": "clang"}
IDLE = "<omp idle>"
FLAGS = (*OPTIMISED, "-fopenmp", "-rdynamic", "-ldl")


def runtime_library(runtime):
    """The file that `-fopenmp` links with."""
    compiler = need(RUNTIMES[runtime])

    def ask(option):
        return Path(subprocess.run([compiler, option], capture_output=True, text=True, check=True).stdout.strip())

    places = [ask(f"-print-file-name={runtime}.so"), Path(compiler).resolve().parents[1] / f"lib/{runtime}.so"]
    return next((path.resolve() for path in places if path.exists()), None) or missing(f"{runtime}-dev")


def build_openmp(output, *sources, runtime, flags=()):
    runtime_library(runtime)
    return build(output, *sources, compiler=RUNTIMES[runtime], flags=[*FLAGS, *flags])


def paths_of(source, metric="CPUTIME", *options):
    """Seconds by call path, as text that starts after `main` if that is in it. `solve{}` is a region in `solve`."""
    seconds = Counter()
    for path, value in folded(source, "--metric", metric, *options).items():
        text = ";".join(path[path.index("main") + 1 :] if "main" in path else path)
        seconds[re.sub(r" \[OpenMP region[^]]*\]", "{}", text)] += value / 1e6
    return seconds


def under(paths, prefix):
    return sum(seconds for path, seconds in paths.items() if f"{path};".startswith(f"{prefix};"))


def ways_to(paths, function):
    """The distinct call paths that lead to a function."""
    return {path.partition(f";{function};")[0] for path in (f"{path};" for path in paths) if f";{function};" in path}
