"""Drives the GPU core through tests/programs/gpu/core_driver.c, which explains the orders."""

import gzip
import json
import re
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from hpcscope.runtime.gpu.model import Kind
from support.commands import pyprof_json, run
from support.tools import ROOT

REAL_TRACES = ROOT.parent / "shared/data/gpu-traces"
MS = 1_000_000


def call(name, number, *links, kind=Kind.CALL):
    """Each link is a kind, a device, a stream and an event."""
    return " ".join(map(str, ["call", name, int(kind), number, *(int(field) for link in links for field in link)]))


def record(number, start, end, name=None, *, kind=Kind.KERNEL, device=0, stream=7, size=0, shape=(0, 0, 0)):
    fields = [number, int(kind), device, stream, start, end, size, *shape, *([name] if name else [])]
    return " ".join(map(str, ["record", *fields]))


def play(driver, output, *orders, options=("-t",), status=0):
    arguments = ["-q", "-e", "gpu=nvidia", *options, "-o", output, driver]
    run("pyrun", *arguments, input="\n".join(orders), status=status)
    return output


def table(measurement, name):
    """The rows of a table of the database, which a report must have built."""
    return pq.read_table(measurement / "database" / f"{name}.parquet").to_pylist()


def traced(measurement):
    """The calls and the operations, with their names."""
    pyprof_json("gpu", measurement)
    contexts, functions = table(measurement, "contexts"), table(measurement, "functions")
    return [
        [row | {"name": functions[contexts[row["context"]]["function"]]["name"]} for row in table(measurement, name)]
        for name in ("calls", "operations")
    ]


def end_of(row):
    return row["time_ns"] + row["duration_ns"]


def gpu_warnings(measurement):
    return [warning for warning in pyprof_json(measurement)["warnings"] if re.search("GPU|CUPTI|OpenCL", warning)]


def by_name(rows):
    return {row["name"]: row for row in rows}


def real_trace(name):
    """The events of one of PyTorch's traces from a real GPU."""
    if not (REAL_TRACES / f"{name}.json.gz").exists():
        pytest.skip(f"needs {REAL_TRACES}")
    with gzip.open(REAL_TRACES / f"{name}.json.gz") as file:
        # Times are microseconds with three decimals, too long for a float.
        return json.load(file, parse_float=Decimal)
