"""Runs the installed commands as a user would."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

BIN = Path(sys.executable).parent


def run(command, *arguments, status=0, **options):
    """Run one of our commands, and check its exit status unless `status` is None."""
    result = subprocess.run(
        [BIN / command, *map(str, arguments)], capture_output=True, text=True, errors="replace", check=False, **options
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert status is None or result.returncode == status, f"exit status {result.returncode}\n{result.stderr}"
    return result


def error_line(command, *arguments, status=1, **options):
    """The single line that a failing command prints."""
    result = run(command, *arguments, status=status, **options)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def pyprof_json(*arguments):
    return json.loads(run("pyprof", *arguments, "--json").stdout)


def folded(source, *arguments):
    """Call paths, as tuples of names with the outermost first, and their values."""
    paths = Counter()
    for line in run("pyprof", "export", "--format", "folded", source, *arguments).stdout.splitlines():
        path, value = line.rsplit(" ", 1)
        paths[tuple(path.split(";"))] += int(value)
    return paths


def lose_kept_programs():
    """As on another machine, or after the cache has made room."""
    shutil.rmtree(Path(os.environ["HPCSCOPE_CACHE"], "programs-1"), ignore_errors=True)
