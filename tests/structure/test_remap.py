"""`-R OLD=NEW`, in pystruct and in pyprof."""

import json
import shutil

import pytest

from hpcscope.structure.model import Structure
from hpcscope.structure.remap import Remap, remapped
from support.commands import pyprof_json, run

from .binaries import SOURCES, compiled, symbols


@pytest.mark.parametrize(
    ("rules", "path", "expected"),
    [
        (["/build=/src"], "/build/a/b.c", "/src/a/b.c"),
        (["/build/=/src/"], "/build/b.c", "/src/b.c"),
        (["/build=/src"], "/builder/b.c", "/builder/b.c"),
        (["/build/a=/one", "/build=/two", "/one=/three"], "/build/a/b.c", "/one/b.c"),
        (["/=/root"], "/build/b.c", "/root/build/b.c"),
        ([".=/glibc"], "malloc/malloc.c", "/glibc/malloc/malloc.c"),
        ([".=/glibc"], "/usr/include/a.h", "/usr/include/a.h"),
        (["/n\\=4=/src"], "/n=4/b.c", "/src/b.c"),
    ],
)
def test_rules(rules, path, expected):
    assert remapped(Structure(files=[path]), [*map(Remap.parse, rules)]).files == [expected]


def test_lookup_follows_it_and_a_bad_rule_is_wrong_usage(app):
    result = run("pystruct", app, "--lookup", "-R", f"{SOURCES}=/src", input=f"{symbols(app)['main'].start:x}")
    assert json.loads(result.stdout)["frames"][-1]["file"] == "/src/inlining.c"
    assert "is not OLD=NEW" in run("pystruct", app, "-R", "/build", status=2).stderr


def test_reports_and_source_copies_follow_it(tmp_path):
    old, new, measurements = tmp_path / "old", tmp_path / "new", tmp_path / "m"
    old.mkdir()
    run("pyrun", "-o", measurements, compiled(tmp_path / "app", shutil.copy(SOURCES / "clock.c", old)))
    old.rename(new)

    def folder_reported(*options):
        (row,) = (row for row in pyprof_json("top", measurements, *options) if row["name"] == "watch_clock")
        return row["file"].removesuffix("/clock.c")

    assert folder_reported("-R", f"{old}={new}") == str(new)
    (copy,) = (measurements / "database").rglob("*clock.c")
    assert copy.read_text() == (new / "clock.c").read_text()
    assert folder_reported() == str(old)
    run("pystruct", measurements, "-R", f"{old}={new}")
    assert folder_reported() == str(new)
