"""The rules about MPI, on real programs and their twins."""

import pytest

from harm.corpus import pyprof
from mpi.libraries import each_mpi
from support.commands import pyprof_json
from support.lammps import lammps_command

from .checks import FULL, findings, shown_by

TRACED, UNTRACED = pytest.param(("-t",), id="traced"), pytest.param((), id="untraced")
TRACED_IN_FULL = pytest.param(("-t",), id="traced", marks=FULL)
ABOUT_RANKS = {"load_imbalance", "serial_section", "late_sender", "small_messages"}


def measure(mpi, folder, *arguments, options=("-t",)):
    mpi.measure(folder, mpi.build("../findings/ranks.c"), *arguments, ranks=2, options=options)
    return folder / "m"


@each_mpi("openmpi", among=("openmpi", "mpich"))
@pytest.mark.parametrize("options", [TRACED_IN_FULL, UNTRACED])
def test_imbalance_names_the_rank_and_its_extra_work(mpi, tmp_path, options):
    measurement = measure(mpi, tmp_path, "imbalance", options=options)
    first, *_ = (found := findings(measurement)).values()
    assert [first[key] for key in ("kind", "function", "rank")] == ["load_imbalance", "relax", 1]
    assert "rank 0 waits" in first["text"]
    assert "MPI_Barrier" in first["text"]
    assert 0.15 < first["gain_share"] < 0.5
    assert "scalar_loop" not in found
    assert "relax" in shown_by(first)


@FULL
@pytest.mark.parametrize("options", [TRACED, UNTRACED])
def test_work_of_one_rank_is_a_serial_section_and_a_shared_helper_is_not_blamed(mpi, tmp_path, options):
    finding = findings(measure(mpi, tmp_path, "serial", options=options))["serial_section"]
    assert (finding["function"], finding["rank"]) == ("write_report", 0)


def test_a_trace_names_what_kept_the_sender(mpi, tmp_path):
    first, *_ = findings(measure(mpi, tmp_path, "late_sender")).values()
    assert (first["kind"], first["function"]) == ("late_sender", "prepare")
    assert f"Rank {1 - first['rank']} waits" in first["text"]
    assert "for messages in fetch" in first["text"]
    assert first["gain"] == pytest.approx(0.3, rel=0.4)


@FULL
def test_a_profile_names_the_receive(mpi, tmp_path):
    finding = findings(measure(mpi, tmp_path, "late_sender", options=()))["late_sender"]
    assert finding["function"] == "fetch"
    assert "MPI_Recv" in shown_by(finding)


@FULL
def test_one_rank_alone_is_told_whom_it_waits_for(mpi, tmp_path):
    finding = findings(measure(mpi, tmp_path, "late_sender"), "--rank", 0)["late_sender"]
    assert (finding["function"], finding["rank"]) == ("prepare", 1)
    assert "late sender" in shown_by(finding)


@FULL
def test_a_trace_shows_an_imbalance_that_shifts_between_ranks(mpi, tmp_path):
    found = findings(measure(mpi, tmp_path, "shifting"))
    assert ABOUT_RANKS & found.keys() == {"load_imbalance"}
    assert "take turns at extra work in prepare" in found["load_imbalance"]["title"]
    assert found["load_imbalance"]["gain"] == pytest.approx(0.3, rel=0.4)


@pytest.mark.parametrize("options", [TRACED_IN_FULL, UNTRACED])
def test_small_messages_are_counted(mpi, tmp_path, options):
    found = findings(measure(mpi, tmp_path, "small_messages", options=options))
    assert found["small_messages"]["function"] == "exchange"
    assert "400,000 messages of 4 B" in found["small_messages"]["text"]
    assert "late_sender" not in found


@FULL
def test_a_summary_leaves_a_large_trace_unread_and_says_so(mpi, tmp_path, monkeypatch):
    monkeypatch.setattr("hpcscope.analysis.report.summary.MOST_TRACE_RECORDS", 100_000)
    shown = pyprof(measurement := measure(mpi, tmp_path, "small_messages"))
    assert "Many small messages" in shown
    assert f"large trace: pyprof findings {measurement}" in shown


@pytest.mark.parametrize(
    ("scene", "kind", "options"),
    [
        ("imbalance", "load_imbalance", ()),
        pytest.param("late_sender", "late_sender", ("-t",), marks=FULL),
        pytest.param("small_messages", "small_messages", (), marks=FULL),
        pytest.param("imbalance", "load_imbalance", ("-t",), marks=FULL),
        pytest.param("late_sender", "late_sender", (), marks=FULL),
        pytest.param("serial", "serial_section", ("-t",), marks=FULL),
        pytest.param("shifting", "load_imbalance", ("-t",), marks=FULL),
    ],
)
def test_a_twin_is_left_alone(mpi, tmp_path, scene, kind, options):
    assert kind not in findings(measure(mpi, tmp_path, scene, "fixed", options=options))


@FULL
@pytest.mark.parametrize("options", [TRACED, UNTRACED])
def test_lammps_waits_for_the_pair_forces_of_rank_0(mpi, tmp_path, options):
    mpi.measure(tmp_path, *map(str, lammps_command(300)), ranks=2, options=options)
    first, *others = pyprof_json(tmp_path / "m")["findings"]
    assert [first[key] for key in ("kind", "function", "rank")] == [
        "load_imbalance",
        "LAMMPS_NS::PairLJCut::compute",
        0,
    ]
    assert "rank 1 waits" in first["text"]
    assert "MPI_Send. That call is in LAMMPS_NS::CommBrick::reverse_comm" in first["text"]
    assert "PairLJCut::compute" in shown_by(first)
    assert not [one for one in others if one["function"] == first["function"]]
