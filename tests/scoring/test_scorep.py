"""Score-P's profiles, against what scorep-score and otf2-estimator say."""

import csv
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from hpcscope.analysis.diagnosis.score import scorep
from hpcscope.runtime.filters import read_filter
from support.commands import error_line, pyprof_json, run
from support.tools import missing

DATA = Path(__file__).resolve().parents[3] / "shared/data"
BT_MZ, FILTERS = DATA / "cubex/bt-mz", DATA / "scorep-filter"
ROW = re.compile(r"^ ([-+* ]) +(\w+) +([\d,]+) +([\d,]+) +([\d.]+) +([\d.]+) +([\d.]+)  (.*)$", re.MULTILINE)

needs_data = pytest.mark.skipif(not FILTERS.is_dir(), reason="the collection of real profiles is absent")
full = pytest.mark.full


def printed_tables(path):
    """scorep-score's tables, as sorted rows."""
    tables = [ROW.findall(part) for part in path.read_text().split("\n\n")]
    return [
        sorted(
            (name.removesuffix("-FLT"), kind, mark == "+", *(float(number.replace(",", "")) for number in numbers))
            for mark, kind, *numbers, name in table
        )
        for table in tables
        if table
    ]


def as_printed(rows):
    def rounded(number, decimals):
        return pytest.approx(number, abs=0.5001 * 10**-decimals)

    return [
        (
            row.get("name", row["class"]),
            row["class"],
            row.get("excluded", row["class"] == "FLT"),
            row["max_bytes"],
            row["visits"],
            rounded(row["time"], 2),
            rounded(100 * row["time_share"], 1),
            rounded(1e6 * row["time_per_visit"], 2),
        )
        for row in sorted(rows, key=lambda row: row.get("name", row["class"]))
    ]


@needs_data
@pytest.mark.parametrize(
    "folder",
    [
        "cubex/kripke.p8.d2.g32.r1",
        *(pytest.param(name, marks=full) for name in ("cubex/bt-mz", "cubex/call_tree_test", "otf2/4_mpi_ls_barr")),
    ],
)
def test_every_row_equals_that_of_scorep_score(folder):
    score = pyprof_json("score", DATA / folder)
    assert [as_printed(score[name]) for name in ("classes", "regions")] == printed_tables(
        DATA / folder / "scorep-score.txt"
    )
    assert sum(rank["bytes"] for rank in score["ranks"]) == score["bytes"]
    assert score["ranks"][0]["bytes"] == score["max_bytes"]


@needs_data
@pytest.mark.parametrize("name", ["npb-mz", pytest.param("scorep-test", marks=full)])
def test_and_so_it_does_with_a_filter(name):
    score = pyprof_json("score", BT_MZ, "-f", FILTERS / f"{name}.filt")
    tables = [as_printed(score[table]) for table in ("classes", "filtered", "regions")]
    assert tables == printed_tables(FILTERS / f"{name}.on-bt-mz.txt")
    assert score["scorep_total_memory"] >> 20 == 57


@needs_data
@full
@pytest.mark.parametrize("name", ["miniMD", "kripke", "BEM4I"])
def test_filters_of_other_programs_exclude_nothing(name):
    score = pyprof_json("score", BT_MZ, "-f", FILTERS / f"{name}.filt")
    assert score["filtered"] == score["classes"]
    assert len(read_filter(FILTERS / f"{name}.filt").rules) > 40


@needs_data
@full
def test_text_csv_and_ranks():
    text = run("pyprof", "score", BT_MZ, "-r", "-f", FILTERS / "npb-mz.filt").stdout
    assert "SCOREP_TOTAL_MEMORY=58MB" in text
    assert re.search(r"3\.20 MiB +1\.60 MiB +129,179 .* FLT", text)
    rows = {
        row["name"]: row for row in csv.DictReader(run("pyprof", "score", BT_MZ, "-r", "--csv").stdout.splitlines())
    }
    assert rows["MPI_Irecv"]["max_bytes"] == "17889"
    (one,) = pyprof_json("score", BT_MZ, "--rank", "1", "--table", "ranks")
    assert one in pyprof_json("score", BT_MZ, "--table", "ranks")
    assert one["rank"] == 1
    assert "choose among ranks 0" in error_line("pyprof", "score", BT_MZ, "--rank", "2")


@needs_data
@full
def test_a_proposal_for_score_p_keeps_the_filter_that_it_extends(tmp_path):
    source, path = DATA / "otf2/4_mpi_ls_barr", tmp_path / "new.filt"
    (tmp_path / "old.filt").write_text("SCOREP_REGION_NAMES_BEGIN EXCLUDE late_*")
    score = pyprof_json("score", source, "-f", tmp_path / "old.filt", "--propose", path, "--shorter-than", "3s")
    assert [rule.pattern for rule in read_filter(path).rules] == ["late_*", "foo"]
    assert score == pyprof_json("score", source, "-f", path)


@needs_data
@full
def test_a_trace_scores_as_the_profile_beside_it(tmp_path):
    folder = shutil.copytree(DATA / "otf2/4_mpi_ls_barr", tmp_path / "run")
    traced = pyprof_json("score", folder / "traces.otf2", "-o", tmp_path / "database")["regions"]
    profiled = pyprof_json("score", folder)["regions"]
    keys = "name", "class", "visits", "bytes", "max_bytes"
    assert sorted([row[key] for key in keys] for row in traced) == sorted(
        [row[key] for key in keys] for row in profiled
    )


@needs_data
@full
def test_a_damaged_profile_is_named(tmp_path):
    (tmp_path / "cut.cubex").write_bytes((BT_MZ / "profile.cubex").read_bytes()[:30000])
    assert "cut.cubex" in error_line("pyprof", "score", tmp_path / "cut.cubex")


@needs_data
@full
def test_a_profile_without_visits_is_refused(tmp_path):
    assert "counts no visits" in error_line("pyprof", "score", DATA / "hpctoolkit/small", "-o", tmp_path / "database")


# Events with a timestamp, and those without.
EVENTS = {
    "solve": ("", ""),
    "MPI_Sendrecv": ("MpiSend MpiRecv", ""),
    "MPI_Issend": ("MpiIsend MpiIsendComplete", ""),
    "MPI_Allgatherv": ("MpiCollectiveEnd", "MpiCollectiveBegin"),
    "!$omp parallel @a.c:1": ("ThreadFork ThreadJoin ThreadTeamBegin ThreadTeamEnd", ""),
    "!$omp task @a.c:1": ("ThreadTaskComplete ThreadTaskSwitch", "ThreadTaskCreate"),
    "pthread_create": ("ThreadCreate ThreadBegin ThreadEnd", ""),
    "pthread_cond_wait": ("ThreadAcquireLock ThreadReleaseLock", ""),
    "shmem_int_put": ("RmaPut RmaOpCompleteBlocking", ""),
    "shmem_int_fadd": ("", "RmaAtomic"),
    "shmem_barrier_all": ("RmaCollectiveBegin RmaCollectiveEnd RmaOpCompleteRemote", ""),
    "fopen": ("IoCreateHandle IoDestroyHandle", ""),
    "pwrite64": ("IoOperationBegin IoOperationComplete", ""),
    "lseek": ("IoSeek", ""),
}


@pytest.mark.parametrize("definitions", [{"Region": 256}, {"Region": 257, "Comm": 1, "RmaWin": 2, "IoHandle": 70000}])
def test_sizes_of_events_are_those_of_otf2_estimator(definitions):
    events = {event for pair in EVENTS.values() for part in pair for event in part.split()}
    commands = [f"set {kind} {count}" for kind, count in definitions.items()]
    commands += [f"get {event}" for event in ("Timestamp", "Enter", "Leave", *events)]
    estimator = shutil.which("otf2-estimator") or missing("otf2-tools")
    answers = subprocess.check_output([estimator], input="\n".join([*commands, "exit\n"]), text=True)
    size = {event: int(number) for event, number in map(str.split, answers.splitlines())}
    for name, (timed, untimed) in EVENTS.items():
        expected = sum(size[event] + size["Timestamp"] for event in ("Enter", "Leave", *timed.split()))
        expected += sum(size[event] for event in untimed.split())
        assert scorep.EventSizes(definitions).of_visit(name, scorep.paradigm_of(name)) == expected, name
