"""System packages that tests need, and compiling with them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"

# Debian's package for each tool, where the names differ. .ci/run installs all but those of the `full` tests.
PACKAGES = {
    "clang++": "clang",
    "java": "default-jdk-headless",
    "javac": "default-jdk-headless",
    "go": "golang-go",
    "ld.lld": "lld",
    "llvm-objdump": "llvm",
    "lmp": "lammps",
    "dwp": "binutils",
    "llvm-dwp": "llvm",
    "llvm-cxxfilt": "llvm",
    "llvm-symbolizer": "llvm",
    "mpirun.openmpi": "openmpi-bin",
    "mpicc.openmpi": "libopenmpi-dev",
    "mpirun.mpich": "mpich",
    "mpicc.mpich": "libmpich-dev",
    "munged": "munge",
    "sbatch": "slurm-client",
    "sinfo": "slurm-client",
    "srun": "slurm-client",
    "taskset": "util-linux",
    "node": "nodejs",
    "objcopy": "binutils",
    "readelf": "binutils",
    "strip": "binutils",
    "setpriv": "util-linux",
    "unshare": "util-linux",
    "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu",
    "x86_64-linux-gnu-gcc": "gcc-x86-64-linux-gnu",
    "qemu-aarch64": "qemu-user",
    "qemu-x86_64": "qemu-user",
}


def missing(package):
    """Skip for want of a system package, or fail where all of them should be installed."""
    message = f"needs the system package {package}"
    if os.environ.get("HPCSCOPE_REQUIRE_PACKAGES"):
        pytest.fail(message)
    pytest.skip(message)


def need(tool):
    return shutil.which(tool) or missing(PACKAGES.get(tool, tool))


def build(output, *sources, compiler="gcc", flags=("-O2", "-g")):
    """Compile and link; a relative source is looked up in tests/programs."""
    command = [need(compiler), *(PROGRAMS / source for source in sources), *flags, "-o", output]
    result = subprocess.run(command, cwd=Path(output).parent, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return Path(output)
