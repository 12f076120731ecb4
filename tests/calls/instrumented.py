"""Builds and measures instrumented programs, and reads their databases with pyarrow."""

from collections import Counter

import numpy as np
import pyarrow.parquet as pq

from support.commands import pyprof_json, run
from support.tools import ROOT, build

INSTRUMENTED = ("-O2", "-g", "-finstrument-functions", f"-I{ROOT}/src/hpcscope/include")
MS = 10**6
# What scenes.c visits in its scene `paths`.
VISITS_OF_PATHS = {
    "main": 1, "paths": 1, "left": 101, "right": 100, "middle": 301, "inlined": 301, "varies": 100, "leaf": 709,
    "fib": 1973, "naps": 1, "spins": 1, "in_thread": 1,
}  # fmt: skip


def build_instrumented(output, *sources, compiler="gcc", flags=()):
    return build(output, *(f"calls/{source}" for source in sources), compiler=compiler, flags=[*INSTRUMENTED, *flags])


def write_filter(folder, regions="", files=""):
    path = folder / "filter.txt"
    path.write_text(
        f"SCOREP_FILE_NAMES_BEGIN {files} SCOREP_FILE_NAMES_END\n"
        f"SCOREP_REGION_NAMES_BEGIN {regions} SCOREP_REGION_NAMES_END"
    )
    return path


def measure(folder, *command, options=(), status=0):
    output = run("pyrun", "-e", "CALLS", *options, "-o", folder / "m", *command, status=status, timeout=60).stdout
    return Measured(folder / "m", output)


class Measured:
    def __init__(self, path, output=""):
        self.path, self.output = path, output
        self.warnings = pyprof_json("summary", path)["warnings"]
        names, contexts = self.table("functions")["name"], self.table("contexts")
        self.paths = []  # of each context, from main if it is there
        for parent, kind, function in zip(contexts["parent"], contexts["kind"], contexts["function"], strict=True):
            above = self.paths[parent] if parent >= 0 and (kind > 1 or names[function] != "main") else ()
            self.paths.append((*above, names[function]) if kind <= 1 else above)

    def table(self, name):
        return pq.read_table(self.path / "database" / f"{name}.parquet").to_pydict()

    def by_path(self, metric="CALLS"):
        values, names, sums = self.table("values"), self.table("metrics")["name"], Counter()
        for context, number, value in zip(values["context"], values["metric"], values["value"], strict=True):
            if names[number] == metric:
                sums[";".join(self.paths[context])] += value
        return sums

    def by_function(self, metric="CALLS"):
        sums = Counter()
        for path, value in self.by_path(metric).items():
            sums[path.rpartition(";")[2]] += value
        return +sums

    def traced(self):
        """Each function's durations. Checks that the visits nest."""
        table, durations, ends = self.table("regions"), {}, {}
        for profile, start, duration, context in zip(*table.values(), strict=True):
            outer = ends.setdefault(profile, [np.inf])
            while outer[-1] <= start:
                outer.pop()
            assert start + duration <= outer[-1]
            outer.append(start + duration)
            durations.setdefault(self.paths[context][-1], []).append(duration)
        return durations
