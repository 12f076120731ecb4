"""Other releases of tools, which the full suite fetches once and keeps beside those of .ci/run."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.tools import missing, need

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hpcscope-ci")


def from_conda(package):
    options = "create --yes --quiet --override-channels --channel conda-forge"
    return _fetched(package, lambda: [need("micromamba"), *options.split(), package, "--prefix"])


def from_pypi(package):
    return _fetched(package, lambda: [sys.executable, "-m", "pip", "install", "--quiet", package, "--target"])


def _fetched(package, command):
    folder = FOLDER / package.replace("==", "-").replace("=", "-")
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            result = subprocess.run([*command(), folder], capture_output=True, text=True, check=False)
            if result.returncode:
                missing(f"{package}, which could not be fetched: {result.stderr}")
            (folder / "complete").touch()
    return folder
