"""`pyprof roofline` on real programs, against counts by hand."""

import csv
import json
import os
import platform
import shutil
from pathlib import Path

import pytest

from support.commands import error_line, pyprof_json, run
from support.tools import build, need

LENGTH, REPEATS, STUDIED = 1000, 20, 6000
# Round numbers, for roofs that can be worked out by hand.
PEAKS = {
    "format": "hpcscope-peaks",
    "version": 1,
    "host": "elsewhere",
    "machine": "x86_64",
    "processor": "",
    "instructions": "AVX",
    "vector_bits": 256,
    "fuses": True,
    "roofs": [{"threads": 1, "vector": 16e9, "scalar": 4e9, "bandwidths": {"L1": 48e9, "L2": 24e9, "memory": 6e9}}],
}
HAS_AVX2 = platform.machine() == "x86_64" and {"avx2", "fma"} <= set(Path("/proc/cpuinfo").read_text().split())
WIDE = ("-O3", *("-mavx2", "-mfma") * HAS_AVX2)


def kernels(folder, *flags, compiler="gcc"):
    return build(folder / "kernels", "roofline/kernels.c", compiler=compiler, flags=("-g", *flags))


def measure(folder, name, *arguments, simulated=False, **settings):
    options = ("-e", "CACHE") * simulated
    need("valgrind")
    run("pyrun", *options, "-o", name, "./kernels", *arguments, cwd=folder, **settings)
    return folder / name


def peaks_file(folder):
    (folder / "given.json").write_text(json.dumps(PEAKS))
    return folder / "given.json"


def hottest(report, function):
    return next(loop for loop in report["loops"] if loop["function"].startswith(function))


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counted")
    kernels(folder, *WIDE)
    return measure(folder, "simulated", LENGTH, REPEATS, "triad", "polynomial", simulated=True)


def test_counts_alone_give_operations_for_each_byte_and_the_lowest_roof(counted):
    result = run("pyprof", "roofline", counted, "--json", "--peaks", peaks_file(counted.parent))
    report = json.loads(result.stdout)
    triad, polynomial = hottest(report, "triad"), hottest(report, "polynomial")
    assert triad["operations"] == pytest.approx(2 * LENGTH * REPEATS, rel=0.01)
    assert triad["operations_per_byte"] == pytest.approx(2 / 24, rel=0.01)
    assert (triad["bound"], triad["roof"]) == ("L1", pytest.approx(48e9 * 2 / 24, rel=0.01))
    assert polynomial["operations_per_byte"] == pytest.approx(16 / 16, rel=0.01)
    assert (polynomial["bound"], polynomial["roof"]) == ("arithmetic", pytest.approx(16e9))
    assert (triad["time"], triad["share_of_roof"], report["sources"]["time"]) == (None, None, None)
    assert f"run `pyrun ./kernels {LENGTH} {REPEATS} triad polynomial`" in result.stderr
    assert "the roofs are those of elsewhere" in result.stderr


@pytest.mark.full
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags", [("-O1",), ("-O3",), WIDE, (*WIDE, "-DREAL=float"), (*WIDE, "-fopenmp")], ids=" ".join
)
def test_a_triad_does_two_operations_for_three_numbers(tmp_path, compiler, flags):
    kernels(tmp_path, *flags, compiler=compiler)
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    simulated = measure(tmp_path, "m", 100_000, 3, "triad", simulated=True, env=environment)
    loop = hottest(pyprof_json("roofline", simulated, "--peaks", peaks_file(tmp_path)), "triad")
    is_single = "-DREAL=float" in flags
    assert loop["operations_per_byte"] == pytest.approx(2 / (12 if is_single else 24), rel=0.01)
    assert loop["operations"] == pytest.approx(600_000, rel=0.01)
    assert loop["single_operations"] == loop["operations"] * is_single


@pytest.mark.full
def test_a_triad_beyond_the_caches_fetches_what_it_stores_too_and_is_bound_by_memory(tmp_path):
    kernels(tmp_path, *WIDE)
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    length = max([8192, *(int(path.read_text().strip("K\n")) for path in sizes)]) * 1024 // 8
    if length > 10**7:
        pytest.skip("this machine's last cache takes too long to overflow in simulation")
    measure(tmp_path, "simulated", length, 10, "triad", simulated=True)
    measure(tmp_path, "timed", length, 10, "triad")
    report = pyprof_json("roofline", tmp_path / "timed", tmp_path / "simulated")
    loop = hottest(report, "triad")
    assert loop["operations_per_fetched_byte"] == pytest.approx(2 / 24, rel=0.05)
    assert loop["bound"] == "memory"
    assert 0.3 < loop["share_of_roof"] < 3
    assert report["warnings"] == []


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    kernels(folder, *WIDE)
    measure(folder, "timed", LENGTH, STUDIED, "polynomial", "chain")
    measure(folder, "simulated", LENGTH, STUDIED, "polynomial", "chain", simulated=True)
    return folder


@pytest.mark.full
def test_two_sources_in_either_order_or_one_with_the_latest_trial(study):
    def report(*sources):
        result = run("pyprof", "roofline", *sources, "--json", cwd=study)
        return json.loads(result.stdout), result.stderr

    both, messages = report("timed", "simulated")
    assert both["sources"] == {"time": "timed", "operations": "simulated", "fetched_bytes": "simulated"}
    assert (both["warnings"], messages) == ([], "")
    assert report("simulated", "timed")[0] == both
    for sources, other in ((["timed"], "simulated"), (["simulated"], "timed"), ([], "timed")):
        alone, messages = report(*sources)
        assert alone == both
        assert f"{other}, the latest run of the same command" in messages

    chain = hottest(both, "chain")
    assert chain["operations_per_second"] == pytest.approx(2 * LENGTH * STUDIED / chain["time"], rel=0.01)
    assert chain["share_of_roof"] < 0.1
    assert "times below its lowest roof" in chain["verdict"]
    rows = list(csv.DictReader(run("pyprof", "roofline", "timed", "simulated", "--csv", cwd=study).stdout.splitlines()))
    assert [row["verdict"] for row in rows] == [loop["verdict"] for loop in both["loops"]]
    text = run("pyprof", "roofline", "timed", "simulated", cwd=study).stdout
    assert chain["verdict"] in " ".join(text.split())


@pytest.mark.full
def test_runs_of_other_work_are_warned_of(study, counted, tmp_path):
    kernels(tmp_path, *WIDE)
    other = measure(tmp_path, "other", LENGTH, 50_000, "chain")
    (warning,) = pyprof_json("roofline", other, counted)["warnings"]
    assert f"`./kernels {LENGTH} {REPEATS} triad polynomial`" in warning
    assert "of the time is in loops that" in warning
    kernels(tmp_path, "-O1")
    rebuilt = measure(tmp_path, "m", LENGTH, STUDIED, "polynomial", "chain")
    (warning,) = pyprof_json("roofline", rebuilt, study / "simulated")["warnings"]
    assert "different builds of kernels" in warning


@pytest.mark.full
def test_time_alone_names_the_missing_command(study, tmp_path):
    result = run("pyprof", "roofline", study / "timed", cwd=tmp_path)
    assert "chain at kernels.c:" in result.stdout
    assert f"run `pyrun -e CACHE ./kernels {LENGTH} {STUDIED} polynomial chain`" in result.stderr


@pytest.mark.full
def test_peaks_are_measured_once_and_fall_outwards(study, cache):
    def roofs(*options):
        (found,) = pyprof_json("roofline", study / "timed", study / "simulated", *options)["peaks"]["roofs"]
        return found

    first = roofs()
    assert first["vector"] > 1.5 * first["scalar"] > 1e9
    assert first["bandwidths"]["L1"] > 2 * first["bandwidths"]["memory"] > 1e9
    assert roofs() == first != roofs("--remeasure")
    (stored,) = cache.glob("peaks-1/*.json")
    stored.write_text("{")
    assert roofs().keys() == first.keys()


@pytest.mark.full
def test_threads_get_the_roofs_of_as_many_threads(tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    kernels(tmp_path, *WIDE, "-fopenmp")
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    report = pyprof_json("roofline", measure(tmp_path, "m", 2_000_000, 150, "triad", "chain", env=environment))
    assert [roofs["threads"] for roofs in report["peaks"]["roofs"]] == [1, 2]
    assert [hottest(report, name)["roof_threads"] for name in ("chain", "triad")] == [1, 2]


@pytest.mark.full
def test_a_copy_of_the_database_needs_no_binary(tmp_path):
    program = kernels(tmp_path, "-O2")
    simulated = measure(tmp_path, "m", LENGTH, REPEATS, "triad", simulated=True)
    before = pyprof_json("roofline", simulated)
    copy = shutil.copytree(simulated / "database", tmp_path / "copy")
    program.unlink()
    assert pyprof_json("roofline", copy)["loops"] == before["loops"]


@pytest.mark.full
@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "[" * 100_000,
        json.dumps(PEAKS | {"roofs": []}),
        json.dumps(PEAKS).replace("6000000000.0", "NaN"),
        None,
    ],
    ids=["empty", "list", "deep", "no roofs", "no number", "absent"],
)
def test_a_bad_file_of_peaks_is_refused(counted, tmp_path, text):
    if text is not None:
        (tmp_path / "bad.json").write_text(text)
    assert "bad.json" in error_line("pyprof", "roofline", counted, "--peaks", tmp_path / "bad.json")
