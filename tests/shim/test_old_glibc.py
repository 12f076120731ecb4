"""Builds hpcscope against glibc 2.28, the oldest that it supports, and measures programs that run on that glibc.

Up to 2.33, threads, timers and dlopen live in libraries of their own, which set themselves up at other times.
HPCSCOPE_OLD_GLIBC names a conda prefix with the sysroot, libgcc, libgomp and libstdcxx; see docs/architecture.md.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from harm.corpus import CASES, EVENTS, METRICS, build_case, check_profile, run_apart
from support.commands import BIN, folded
from support.machines import LOADERS, OPTIMISED
from support.profiles import share_under
from support.tools import ROOT, build, missing, need

pytestmark = pytest.mark.full

OLDEST = (2, 28)

# The compiler's <future> and sanitizers need the glibc that it came with, and so does the shell.
NEEDS_SYSTEM_GLIBC = {"cxx_exceptions", "sanitize_address", "sanitize_thread", "shell_script"}
# Each of these old libraries spans 2 MB, so loading libdl is enough to pass the limit that this case sets.
LEFT_OUT = {*NEEDS_SYSTEM_GLIBC, "locked_memory"}


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@dataclass
class OldGlibc:
    prefix: Path

    @property
    def sysroot(self):
        return self.prefix / f"{platform.machine()}-conda-linux-gnu/sysroot"

    @property
    def library_flags(self):
        """Without -B and -L, Debian's compiler finds its own start files and libraries first."""
        folders = [self.sysroot / "usr/lib64", self.sysroot / "lib64", self.prefix / "lib"]
        return [f"--sysroot={self.sysroot}", f"-B{folders[0]}", *(f"-L{folder}" for folder in folders)]

    @property
    def program_flags(self):
        """The old kind of run path also serves preloaded libraries, and those that glibc loads by itself."""
        search = f"-Wl,--disable-new-dtags,-rpath,{self.sysroot}/lib64:{self.prefix}/lib"
        loader = f"-Wl,--dynamic-linker={self.sysroot}/lib64/{LOADERS[platform.machine()]}"
        return [*self.library_flags, search, loader]


@pytest.fixture(scope="module")
def glibc():
    prefix = os.environ.get("HPCSCOPE_OLD_GLIBC")
    if not prefix:
        missing("conda-forge's glibc 2.28 sysroot, in $HPCSCOPE_OLD_GLIBC (see docs/architecture.md)")
    return OldGlibc(Path(prefix))


@pytest.fixture(scope="module")
def package(glibc, tmp_path_factory):
    """An unpacked wheel, built as it would be on a machine with that glibc."""
    folder = tmp_path_factory.mktemp("package")
    ignored = shutil.ignore_patterns(".*", "build", "dist", "tests", "*.so", "*_ffi.py", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, folder / "source", symlinks=True, ignore=ignored)
    environment = os.environ | {"CC": shlex.join([need("gcc"), *glibc.library_flags]), "CFLAGS": "-Werror"}
    output_of(sys.executable, "-m", "build", "--wheel", "--outdir", folder, folder / "source", env=environment)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "unpacked")
    return folder / "unpacked"


@pytest.fixture(scope="module")
def run_old(glibc, package):
    """Runs a program alone, or under that wheel's pyrun when there are options for it."""

    def run(command, folder, *options):
        environment = ["env", f"PYTHONPATH={package}", f"GCONV_PATH={glibc.sysroot}/usr/lib64/gconv"]
        return run_apart([*environment, *([BIN / "pyrun", *options] if options else []), *command], folder)

    return run


def test_libraries_need_only_glibc_and_nothing_newer(package):
    libraries = sorted(package.rglob("*.so"))
    assert "libhpcscope.so" in [library.name for library in libraries]
    for library in libraries:
        listing = output_of(need("readelf"), "--wide", "--dynamic", "--version-info", library)
        needs = re.findall(r"Name: GLIBC_([\d.]+)", listing.partition("Version needs section")[2])
        versions = {tuple(map(int, version.split("."))) for version in needs}
        assert max(versions, default=OLDEST) <= OLDEST, library.name
        assert "GLIBC_PRIVATE" not in listing, library.name
        for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", listing):
            assert re.match(r"ld-linux|lib(c|dl|pthread|rt)\.so|libhpcscope", needed), library.name


def test_programs_get_the_old_glibc_and_the_shim_built_for_it(glibc, package, run_old, tmp_path):
    (tmp_path / "maps.c").write_text(
        "#include <stdio.h>\n"
        'int main(void) { FILE *maps = fopen("/proc/self/maps", "r"); int c; while ((c = getc(maps)) > 0) putchar(c); }'
    )
    program = build(tmp_path / "maps", tmp_path / "maps.c", flags=glibc.program_flags)
    measured = run_old([program], tmp_path / "measured", "-o", tmp_path / "m")
    libraries = {Path(path) for path in re.findall(r" (/.*\.so[.\d]*)$", measured.output, re.MULTILINE)}
    assert {"ld-2.28.so", "libc-2.28.so", "libhpcscope.so"} <= {library.name for library in libraries}
    assert all(path.is_relative_to(glibc.prefix.resolve()) or path.is_relative_to(package) for path in libraries)


def test_a_planted_split_is_reported(glibc, run_old, tmp_path):
    program = build(tmp_path / "split", "shim/split.c", flags=[*OPTIMISED, *glibc.program_flags])
    measured = run_old([program], tmp_path / "measured", "-o", tmp_path / "m")
    assert (measured.status, measured.errors) == (0, "")
    paths = folded(tmp_path / "m")
    planted = {("main", "plain"): 0.4, ("main", "inlined"): 0.3, ("main", "sorts", "compare"): 0.2, ("in_thread",): 0.1}
    assert {frames: share_under(paths, *frames) for frames in planted} == pytest.approx(planted, abs=0.03)
    assert share_under(paths, "<partial>") == 0


@pytest.mark.parametrize("name", [name for name in CASES if name not in LEFT_OUT])
def test_case_is_unharmed_and_measured(glibc, run_old, name, tmp_path):
    program = build_case(name, tmp_path, flags=glibc.program_flags)
    alone = run_old([program], tmp_path / "alone")
    assert alone.output.endswith("done\n"), alone
    for mode in ("default", "realtime", "wrapped"):
        measurements = tmp_path / f"{mode}-measurements"
        measured = run_old([program], tmp_path / mode, "-t", *EVENTS[mode], "-o", measurements)
        assert measured == alone, mode
        check_profile(name, measurements, measured, METRICS[mode])
