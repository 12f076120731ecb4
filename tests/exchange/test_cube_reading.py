"""The reader of .cubex files, against Cube's own dumps, pycubexr and damage."""

import csv
import gzip
import tarfile
import zlib

import numpy as np
import pytest

from exchange.cubes import DATA, REAL, Read, Stored, members_of, needs_data, pack
from hpcscope.analysis.database.importing import ImportRequest
from hpcscope.analysis.database.trees import sum_subtrees
from hpcscope.analysis.formats.cube import anchor, profile
from hpcscope.analysis.formats.cube.profile import CubeProfile, is_additive
from hpcscope.analysis.formats.cube.run import read_run
from hpcscope.errors import HpcscopeError
from support.damage import damage

PARENTS = [-1, 0, 1, 2, 1, 0, 5, 5, 0]
THREADS = [("MPI Rank 0", "process", "", [("thread", "thread")] * 3)]
VALUES = np.arange(27).reshape(9, 3) * (np.arange(9) % 4 != 3)[:, None]
METRICS = [Stored("time", VALUES / 8, "INCLUSIVE"), Stored("visits", VALUES, dtype="UINT64", unit="occ")]
NAMES = ["main", "MPI_Send", "!$omp parallel", "!$omp barrier", ("cudaMalloc", "cuda", "wrapper")]


def plain(**options):
    return members_of(PARENTS, NAMES, METRICS, THREADS, **options)


def exclusive(path, name):
    found = CubeProfile(path)
    return found.exclusive(found.metric(name))


def import_all(path):
    imported = read_run(ImportRequest(path, path.parent, None, ()))
    return [imported.read(part) for part in imported.parts]


@needs_data
@pytest.mark.full
@pytest.mark.parametrize("name", REAL)
def test_every_real_value_is_as_pycubexr_reads_it(name):
    for metric, values in Read(DATA / REAL[name]).metrics.items():
        assert exclusive(DATA / REAL[name], metric) == pytest.approx(values, abs=1e-10), metric


@needs_data
@pytest.mark.parametrize("dump", ["excl.csv", "incl.csv"])
def test_cubes_own_dumps(dump):
    found = CubeProfile(DATA / REAL["call_tree_test"])
    rows = list(csv.DictReader((DATA / "cubex/call_tree_test" / dump).read_text().splitlines()))
    assert [int(row["Cnode ID"]) for row in rows] == found.tree.number.tolist()
    for metric in found.metrics:
        values = found.exclusive(metric)[:, 0]
        if dump == "incl.csv" and not is_additive(metric):
            continue
        values = sum_subtrees(found.tree.parent, values) if dump == "incl.csv" else values
        assert values == pytest.approx([float(row[metric.name]) for row in rows], rel=1e-5)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("dense", [False, True])
def test_every_layout(order, compressed, dense, tmp_path, monkeypatch):
    monkeypatch.setattr(profile, "PIECE_CELLS", 20)
    monkeypatch.setattr(anchor, "PIECE_BYTES", 7)
    path = pack(tmp_path / "p.cubex", plain(order=order, compressed=compressed, dense=dense))
    for metric in METRICS:
        assert exclusive(path, metric.name).tolist() == metric.values.tolist()
        assert dense or Read(path).metrics[metric.name].tolist() == metric.values.tolist()


@pytest.mark.parametrize("dtype", ["INT64", "UINT16", "TAU_ATOMIC"])
def test_other_types_and_several_roots(dtype, tmp_path):
    parents = [-1, 0, 1, 0, -1, -1, 5, 6, 5]
    metric = Stored("m", VALUES, "INCLUSIVE", dtype)
    path = pack(tmp_path / "p.cubex", members_of(parents, NAMES, [metric], THREADS, order=">"))
    assert exclusive(path, "m").tolist() == VALUES.tolist()
    assert CubeProfile(path).tree.parameters == {1: [("n", "3", True)]}


def test_a_deep_tree(tmp_path):
    depth = 20_000
    members = members_of(range(-1, depth - 1), ["f", "g"], [Stored("time", [1] * depth, "INCLUSIVE")])
    assert exclusive(pack(tmp_path / "p.cubex", members), "time").tolist() == [[1]] * depth


@pytest.mark.parametrize("kind", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_an_archive_packed_again_by_hand_writes_nothing(kind, tmp_path):
    (folder := tmp_path / "inner").mkdir()
    members = {"../outside": b"x", str(tmp_path / "absolute"): b"x", "long" * 50: b"x"}
    members |= {f"./{name}": contents for name, contents in plain().items()}
    members["./anchor.xml"] = b"\xef\xbb\xbf" + members["./anchor.xml"].replace(b"\n", b"\r\n")
    path = pack(folder / "p.cubex", members, kind)
    assert exclusive(path, "visits").tolist() == VALUES.tolist()
    assert set(tmp_path.rglob("*")) == {folder, path}


def changed(name, old, new, **options):
    members = plain(**options)
    assert old in members[name]
    return members | {name: members[name].replace(old, new, 1)}


def row_bomb():
    members, bomb = plain(compressed=True, dense=True), zlib.compress(bytes(1 << 22))
    table = np.append(9, [(24 * row, len(bomb) * row, len(bomb)) for row in range(9)]).astype("<u8")
    return members | {"0.data": b"ZCUBEX.DATA" + table.tobytes() + bomb * 9}


ENTITIES = b'<!DOCTYPE cube [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><cube '
BAD = {
    "format version 5.0": lambda: changed("anchor.xml", b'"4.4"', b'"5.0"'),
    "format version 2": lambda: changed("0.index", b"\1\0\0\0\0\0", b"\1\0\0\0\2\0"),
    "cube3to4": lambda: changed("anchor.xml", b'"4.4"', b'"3.0"'),
    "document type": lambda: changed("anchor.xml", b"<cube ", ENTITIES),
    "20,000,000 tags": lambda: {"anchor.xml": gzip.compress(b"<a>" * 21_000_000, 1)},
    "a tag is longer": lambda: {"anchor.xml": gzip.compress(b'<cube a="' + b"a" * (17 << 20), 1)},
    "ends before its anchor.xml": lambda: {"0.data": b""},
    "not at all": lambda: changed("anchor.xml", b'calleeId="1"', b'calleeId="77"'),
    "numbered in turn": lambda: changed("anchor.xml", b'<location Id="1"', b'<location Id="0"'),
    "'visits' are damaged": lambda: {name: one for name, one in plain().items() if name != "1.data"},
    "'time' are damaged": lambda: changed(
        "0.data", np.float64(VALUES[8, 2] / 8).tobytes(), np.float64("nan").tobytes()
    ),
    "of 'time'": row_bomb,
}


@pytest.mark.parametrize("words", [pytest.param(one, marks=[pytest.mark.full] * ("tag" in one)) for one in BAD])
def test_a_bad_file_is_named(words, tmp_path):
    path = pack(tmp_path / "bad.cubex", BAD[words]())
    with pytest.raises(HpcscopeError, match=f"bad.cubex.*{words}"):
        import_all(path)


@pytest.mark.parametrize(
    ("contents", "words"),
    [(b"", "empty"), (b"hello", "not a tar"), (gzip.compress(b"", mtime=0), "gunzip"), (b"<?xml ", "cube3to4")],
)
def test_what_is_no_archive(contents, words, tmp_path):
    (tmp_path / "bad.cubex").write_bytes(contents)
    with pytest.raises(HpcscopeError, match=f"bad.cubex.*{words}"):
        CubeProfile(tmp_path / "bad.cubex")


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    path = pack(tmp_path / "cut.cubex", plain())
    whole = path.read_bytes().rstrip(b"\0")
    for length in {*range(0, len(whole), 128), len(whole) - 1}:
        path.write_bytes(whole[:length])
        with pytest.raises(HpcscopeError, match=r"cut\.cubex"):
            CubeProfile(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seeds", [range(90), pytest.param(range(90, 3000), marks=pytest.mark.full)], ids=len)
def test_damage_gives_a_profile_or_a_message(seeds, tmp_path):
    path, messages = tmp_path / "hurt.cubex", []
    for seed in seeds:
        members = plain(compressed=seed % 2)
        if name := [None, "anchor.xml", "0.index", "0.data", "1.data"][seed % 5]:
            pack(path, members | {name: damage(members[name], seed)})
        else:
            path.write_bytes(damage(pack(path, members).read_bytes(), seed))
        try:
            assert all(np.isfinite(process.values.total).all() for process in import_all(path))
        except HpcscopeError as error:
            messages.append(str(error))
    assert len(seeds) / 2 < len(messages) < len(seeds)
    assert all(message.startswith(str(path)) and message.isprintable() for message in messages)
