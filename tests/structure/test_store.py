"""The structure file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hpcscope.structure import store
from hpcscope.structure.model import ScopeKind

# callee.c as a shared library, analysed whole. Never regenerate it: a new version gets a sample of its own.
VERSION_1 = Path(__file__).with_name("version-1.pystruct")


def test_version_1_keeps_opening():
    binary, structure = store.load(VERSION_1)
    assert (binary.name, binary.build_id) == ("libcallee.so", "0123456789abcdef")
    assert structure.has_lines and structure.has_loops and structure.covers(None)
    (scope,), (file,), (line,) = structure.locate(np.array([0x1000], np.uint64))
    scopes = structure.scopes
    assert (structure.names[scopes.name[scope]], structure.files[file], line) == ("mix", "/src/mix.h", 2)
    assert scopes.kind[scope] == ScopeKind.INLINED
    assert (structure.files[scopes.call_file[scope]], scopes.call_line[scope]) == ("/src/callee.c", 4)
    assert structure.names[scopes.name[scopes.parent[scope]]] == "scramble"


def test_a_file_cut_or_changed_anywhere_is_damaged(tmp_path):
    intact = VERSION_1.read_bytes()
    cut = [intact[:size] for size in range(len(intact))]
    changed = [intact[:at] + bytes([intact[at] ^ 0x55]) + intact[at + 1 :] for at in range(12, len(intact))]
    for damaged in cut + changed:
        (tmp_path / "file").write_bytes(damaged)
        with pytest.raises(store.DamagedStructureError):
            store.load(tmp_path / "file")


@pytest.mark.parametrize("column", ["parent", "kind", "name", "file", "call_file"])
def test_an_index_out_of_range_is_damage(tmp_path, column):
    binary, structure = store.load(VERSION_1)
    scopes = replace(structure.scopes, **{column: getattr(structure.scopes, column) + 100})
    store.save(tmp_path / "file", binary, replace(structure, scopes=scopes))
    with pytest.raises(store.DamagedStructureError):
        store.load(tmp_path / "file")
