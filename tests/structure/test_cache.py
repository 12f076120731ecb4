"""The cache that runs share."""

import os
import shutil
import subprocess

import numpy as np
import pytest

from hpcscope.runtime.cachefolder import cache_folder, create_cache_folder, trim
from hpcscope.structure import store
from hpcscope.structure.cache import recover_cached
from hpcscope.structure.elf import ElfFile
from support.commands import BIN

from .binaries import chains_of, compiled, sections, symbols, tool


def recovered(binary, *functions, loops=False, use_cache=True):
    addresses = np.array([symbols(binary)[name].start for name in functions], np.uint64) if functions else None
    return recover_cached(ElfFile.open(str(binary)), addresses, loops=loops, use_cache=use_cache)


def entries():
    return sorted(cache_folder().glob("*"))


def test_a_copy_elsewhere_is_answered_from_the_cache(app, tmp_path):
    assert not recovered(app).was_cached
    (tmp_path / "other").mkdir()
    copy = shutil.copy(app, tmp_path / "other")
    structure, was_cached = recovered(copy)
    assert was_cached and chains_of(copy, structure) == chains_of(app)
    structure, was_cached = recovered(copy, "main")
    assert was_cached and structure.names == ["main"]


def test_addresses_accumulate(app):
    assert not recovered(app, "main").was_cached
    structure, was_cached = recovered(app, "churn")
    assert not was_cached and "main" not in structure.names
    assert recovered(app, "main", "churn").was_cached and not recovered(app).was_cached


def test_results_without_loops_are_not_taken_for_ones_with(app):
    assert not recovered(app).structure.has_loops
    assert recovered(app, loops=True).structure.has_loops


def test_stripped_and_unstripped_twins_are_kept_apart(app, tmp_path, monkeypatch):
    (tmp_path / "stripped").mkdir()
    stripped = shutil.copy(app, tmp_path / "stripped")
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={app}", stripped)
    assert [recovered(one).structure.has_lines for one in (stripped, app, stripped)] == [False, True, False]
    monkeypatch.setenv("HPCSCOPE_DEBUG_PATH", str(tmp_path))
    assert recovered(stripped).structure.has_lines


def test_nocache_neither_reads_nor_writes(app):
    recovered(app, use_cache=False)
    assert not entries()
    recovered(app)
    assert not recovered(app, use_cache=False).was_cached


def test_doubtful_results_are_not_kept(app, tmp_path):
    recovered(compiled(tmp_path / "anonymous", "inlining.c", flags="-g -Wl,--build-id=none"))
    with app.open("r+b") as stream:
        stream.seek(sections(app)[".debug_info"].offset + 4)
        stream.write(b"\x09")
    assert recovered(app).structure.warning and not entries()


@pytest.mark.parametrize("contents", [b"", store.PREAMBLE.pack(store.MAGIC, 1), store.PREAMBLE.pack(store.MAGIC, 99)])
def test_an_unreadable_entry_is_replaced(app, contents):
    recovered(app)
    entries()[0].write_bytes(contents)
    assert [recovered(app).was_cached for _ in range(2)] == [False, True]


def test_an_unusable_folder_is_no_error(app, monkeypatch):
    monkeypatch.setenv("HPCSCOPE_CACHE", str(app))  # unlike a mode, this stops root too
    assert "churn" in recovered(app).structure.names


def test_the_default_place(monkeypatch, tmp_path):
    monkeypatch.delenv("HPCSCOPE_CACHE")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert cache_folder().parent == tmp_path / "xdg" / "hpcscope"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert cache_folder().parent == tmp_path / ".cache" / "hpcscope"


def test_the_files_used_longest_ago_go_first_and_strangers_stay(monkeypatch):
    for age, name in enumerate(["0a.pystruct", "0b.debug", "0c.pystruct", "notes.txt"]):
        (create_cache_folder() / name).write_bytes(bytes(400_000))
        os.utime(cache_folder() / name, (1000 - age, 1000 - age))
    monkeypatch.setenv("HPCSCOPE_CACHE_MB", "1")
    trim()
    assert [path.name for path in entries()] == ["0a.pystruct", "0b.debug", "notes.txt"]


def test_concurrent_writers_leave_one_sound_entry(app, tmp_path):
    commands = [[BIN / "pystruct", app, "--no-loops", "-o", tmp_path / f"{number}"] for number in range(4)]
    writers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len(entries()) == 1 and recovered(app).was_cached
