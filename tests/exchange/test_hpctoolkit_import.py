"""Databases that HPCToolkit wrote, against the totals that hpcviewer's reader gives for them."""

import random
import re
import shutil

import pytest

from exchange.hpctoolkit_reading import DATA, Stored, needs_data
from hpcscope.analysis.database.store import open_source
from hpcscope.analysis.formats.importers import IMPORTERS
from hpcscope.errors import HpcscopeError
from support.commands import error_line, pyprof_json, run

pytestmark = needs_data

PC_SAMPLED = "loops-cuda-nvidiapc-t"
OTHERS = ("small", "loops-cputime-t", "ping-pong", "loops-cuda-nvidia-t", "loops-hip-amd-t")
EACH = [PC_SAMPLED, *(pytest.param(name, marks=pytest.mark.full) for name in OTHERS)]


def copied(name, folder):
    shutil.copytree(DATA / name, folder / "db", copy_function=shutil.copyfile)
    for path in (folder / "db", folder / "db/metrics"):
        path.chmod(0o755)
    return folder / "db"


def opened(source, output):
    with open_source(source, output=output, jobs=1, importers=IMPORTERS, tell=print) as database:
        return database


@pytest.mark.parametrize("name", EACH)
def test_totals(name):
    row = rf"\| `{name}` \|[^|]*\| (\w+) ([\d.,]+)[^|]*\|[^|`]*`(.*)` ([\d.,]+) \|"
    metric, total, hottest, cost = re.search(row, (DATA.parent / "SOURCES.md").read_text()).groups()
    top = pyprof_json("top", DATA / name, "--metric", metric)
    assert sum(row["exclusive"] for row in top) == pytest.approx(float(total.replace(",", "")), rel=1e-8)
    assert top[0]["name"] == hottest.removesuffix("()")
    assert top[0]["exclusive"] == pytest.approx(float(cost.replace(",", "")), rel=1e-8)


@pytest.mark.parametrize("name", EACH)
def test_a_round_trip_keeps_every_value(name, tmp_path):
    run("pyprof", "export", "--format", "hpctoolkit", DATA / name, "-o", tmp_path / "out")
    before, after = Stored(DATA / name), Stored(tmp_path / "out")
    assert set(after.who) == set(before.who)
    assert set(after.metrics.values()) == set(before.metrics.values())
    assert after.traces == before.traces

    def is_comparable(who, path, _, scope):
        # HPCToolkit's threads may count inner loops where its summary does not.
        return path in known and not (scope == "lex_aware" and who != "summary" and path[-1].startswith("loop"))

    known = set(before.paths.values())
    # Most of its point values lie at instructions that are not in its tree, and ours at their lines.
    for key in {*before.values, *(key for key in after.values if key[3] != "point")}:
        if is_comparable(*key):
            assert after.values[key] == pytest.approx(before.values[key], rel=1e-9), key


def test_the_gpu_report_of_pc_samples():
    report = pyprof_json("gpu", DATA / PC_SAMPLED)
    (kernel,), lines = report["kernels"], report["stalls"]
    assert (kernel["name"], kernel["calls"], kernel["registers"], kernel["occupancy"]) == ("kernmain", 100, 32, 0.125)
    assert kernel["min"] <= kernel["mean"] <= kernel["max"]
    assert sum(line["samples"] for line in lines) == 2_691_465_216
    assert sum(line["samples"] * line["stalled"] for line in lines) == pytest.approx(2_055_315_456)
    assert (lines[0]["name"], lines[0]["reason"]) == ("func2", "IDEP")


@pytest.mark.full
def test_an_interval_follows_the_samples():
    """Its first half is all under main's own call, and its second under `caller`."""
    top = {row["name"]: row["inclusive"] for row in pyprof_json("top", DATA / "small", "--to", "0.65")}
    assert top == {"main": pytest.approx(0.605, abs=0.001), "spinsleep": pytest.approx(0.605, abs=0.001)}


@pytest.mark.full
@pytest.mark.parametrize("name", ["ping-pong", "loops-hip-amd-t"])
@pytest.mark.parametrize("is_traced", [True, False])
def test_every_verb_answers(name, is_traced, tmp_path):
    source = copied(name, tmp_path)
    if not is_traced:
        (source / "trace.db").unlink()
    for verb in ("summary", "findings", "tree", "where", *["path"] * is_traced, *["gpu"] * ("hip" in name)):
        assert "wrapped" not in (result := run("pyprof", verb, source)).stdout + result.stderr
    run("pyviewer", source, "--html", tmp_path / "page.html")


@pytest.mark.parametrize(
    ("path", "is_read"), [("src/a/small.c", True), ("src/../../secret.c", False), ("src/link.c", False), (None, False)]
)
def test_only_its_own_sources_are_read(path, is_read, tmp_path):
    source, secret = copied("small", tmp_path), tmp_path / "secret.c"
    (source / "src/a").mkdir(parents=True)
    (source / "src/a/small.c").write_text("int main;\n")
    secret.write_text("secret\n")
    (source / "src/link.c").symlink_to(secret)
    meta = bytearray((source / "meta.db").read_bytes())
    record = int.from_bytes(meta[(section := int.from_bytes(meta[120:128], "little")) : section + 8], "little")
    meta[record], meta[record + 8 : record + 16] = 1, (len(meta) - 8).to_bytes(8, "little")
    (source / "meta.db").write_bytes(meta[:-8] + (path or str(secret)).encode() + b"\0" + meta[-8:])
    assert opened(source, tmp_path / "out").source_text(0) == ("int main;\n" if is_read else None)


@pytest.mark.parametrize("file", ["meta.db", "profile.db", "trace.db"])
def test_cut_and_too_new_files_are_named(file, tmp_path):
    path = copied("small", tmp_path) / file
    whole = path.read_bytes()
    for contents, cause in (
        (b"", "cut short"),
        (whole[:-20], "cut short"),
        (whole[:14] + b"\5" + whole[15:], "version 5"),
    ):
        path.write_bytes(contents)
        with pytest.raises(HpcscopeError, match=f"{re.escape(str(path))}.*{cause}"):
            opened(path.parent, tmp_path / "out")


@pytest.mark.full
def test_the_mpi_report_says_what_hpctoolkit_lacks():
    assert "HPCToolkit samples MPI like other code" in error_line("pyprof", "mpi", DATA / "ping-pong")


def test_an_old_database_is_named(tmp_path):
    (tmp_path / "experiment.xml").write_text("<HPCToolkitExperiment/>")
    assert "experiment.xml is from a database older than version 4" in error_line("pyprof", tmp_path)


@pytest.mark.parametrize("rounds", [15, pytest.param(250, marks=pytest.mark.full)])
def test_random_damage_gives_a_database_or_names_a_file(rounds, tmp_path):
    sources = [copied(name, tmp_path / name) for name in ("small", "loops-cuda-nvidia-t")]
    chance, messages = random.Random(rounds), []
    for number in range(rounds):
        path = chance.choice(sources) / chance.choice(["meta.db", "profile.db", "trace.db"])
        whole = path.read_bytes()
        damaged = bytearray(whole)
        for _ in range(chance.choice([1, 3, 10])):
            damaged[chance.randrange(len(whole))] = chance.choice([0, 255, chance.randrange(256)])
        path.write_bytes(damaged)
        try:
            opened(path.parent, tmp_path / f"out{number}")
        except HpcscopeError as error:
            messages.append((str(error), f"{path.parent}/"))
        path.write_bytes(whole)
    assert messages
    assert all(message.startswith(folder) for message, folder in messages)
