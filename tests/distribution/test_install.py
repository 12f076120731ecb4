"""Installs the package as users do, away from the checkout, and measures with it."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support.machines import Machine
from support.tools import ROOT, need


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's sources, committed to a repository of their own."""
    copy = tmp_path_factory.mktemp("repository")
    ignored = shutil.ignore_patterns(
        ".*", "build", "dist", "tests", "node_modules", "*.so", "*_ffi.py", "*.egg-info", "__pycache__"
    )
    shutil.copytree(ROOT, copy, symlinks=True, ignore=ignored, dirs_exist_ok=True)
    git = [need("git"), "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Copy"]):
        call(*git, *step)
    return copy


def wheel_by_way_of_sdist(repository, folder):
    call(sys.executable, "-m", "build", "--outdir", folder, repository)
    (wheel,) = folder.glob("*.whl")
    return wheel


def git_address(repository, _):
    return f"git+file://{repository}"


@pytest.mark.parametrize("package", [wheel_by_way_of_sdist, pytest.param(git_address, marks=pytest.mark.full)])
def test_installs_and_measures(package, repository, tmp_path):
    environment = tmp_path / "my café env"
    call(sys.executable, "-m", "venv", "--without-pip", environment)
    # Borrow the dependencies. A plain path does not bring in this checkout's editable install.
    (packages,) = environment.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("platlib"))
    install = ["-m", "pip", "install", "--no-deps", "--ignore-installed", package(repository, tmp_path)]
    call(environment / "bin/python", *install, cwd=tmp_path)

    program = Machine().build(tmp_path / "lives", "shim/lives.c", flags=["-rdynamic", "-ldl", "-lrt"])
    options = {"cwd": tmp_path, "env": {"PATH": f"{environment}/bin:{os.defpath}"}}
    assert str(environment) in call("pyrun", "-t", "sh", "-c", "cat /proc/$$/maps; ./lives in_child", **options)
    call("pystruct", "hpcscope-sh-measurements", **options)
    assert f"{program.name}.c" in call("pyprof", "top", "--by", "line", "hpcscope-sh-measurements", **options)
    assert "What if" in call("pyprof", "path", "--what-if-balanced", "hpcscope-sh-measurements", **options)
    call("pyviewer", "--html", "run.html", "hpcscope-sh-measurements", **options)
    assert all(word in (tmp_path / "run.html").read_text() for word in ("<noscript>", "#overview", "openTrace"))

    assert "waits" in call("pyrun", "-e", "REALTIME", "grep", "libhpcscope", "/proc/self/maps", **options)
    assert set(os.listdir(call("pyrun", "--include-dir", **options).strip())) == {"hpcscope.h", "hpcscope.f90"}
    assert (packages / "hpcscope/__init__.pyi").is_file()

    dynamic_section = call(need("readelf"), "-d", packages / "hpcscope/_native/libhpcscope.so")
    assert "PATH" not in dynamic_section
    assert "python" not in dynamic_section
