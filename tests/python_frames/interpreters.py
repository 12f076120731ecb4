"""The Pythons to test with: the running one, the system's, and those under the prefixes in HPCSCOPE_PYTHONS."""

import functools
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.commands import pyprof_json
from support.tools import PROGRAMS, missing

SCRIPTS = PROGRAMS / "python"
SUPPORTED = ("3.10", "3.11", "3.12", "3.13", "3.14")
QUESTION = """
import json, platform, sys, sysconfig
flavour = sys.abiflags if platform.python_implementation() == "CPython" else "-" + platform.python_implementation()
print(json.dumps(["%d.%d" % sys.version_info[:2] + flavour, sysconfig.get_config_vars()], default=str))
"""


@dataclass
class Python:
    path: Path
    version: str  # with its flavour, as in 3.14t
    config: dict


def _machine(program):
    with open(program, "rb") as file:
        return file.read(20)[18:]


def listed(*, foreign=False):
    """Those of HPCSCOPE_PYTHONS that are for this architecture, or for the other."""
    paths = (Path(prefix, "bin/python3") for prefix in os.environ.get("HPCSCOPE_PYTHONS", "").split(":") if prefix)
    return [path for path in paths if (_machine(path) != _machine(sys.executable)) == foreign]


@functools.cache
def pythons():
    paths = [Path(sys.executable), Path("/usr/bin/python3"), *listed()]
    distinct = dict.fromkeys(path.resolve() for path in paths if path.exists())
    return [Python(path, *json.loads(subprocess.check_output([path, "-S", "-c", QUESTION]))) for path in distinct]


def pythons_of(version):
    return [python for python in pythons() if python.version == version] or missing(
        f"Python {version}, under a prefix in HPCSCOPE_PYTHONS"
    )


each_version = pytest.mark.parametrize("version", SUPPORTED)


def line_of(script, text):
    lines = (SCRIPTS / script).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number


def by_line(measurement, script, *options):
    """The inclusive value of each of a script's lines."""
    rows = pyprof_json("top", "--by", "line", measurement, *options)
    return {row["line"]: row["inclusive"] for row in rows if row["file"] == str(SCRIPTS / script)}
