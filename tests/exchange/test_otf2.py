"""Exports to OTF2, as otf2-print, the otf2 package and our own importer read them."""

import resource
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import otf2
import pytest

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.selection import select
from hpcscope.analysis.formats.exporters import EXPORTERS
from hpcscope.analysis.formats.otf2.export import counters
from hpcscope.runtime.mpi.model import Message
from mpi.libraries import Mpi
from otf2_import.writing import Imported, writing
from support.commands import error_line, pyprof_json, run
from support.tools import need

DATA = Path(__file__).resolve().parents[3] / "shared/data/otf2"
FORMAT = "export", "--format", "otf2"


def export(source, folder, *options, **how):
    notes, anchor = (
        run("pyprof", *FORMAT, source, "-o", folder / "out", *options, **how).stderr,
        folder / "out/traces.otf2",
    )
    printed = subprocess.run([need("otf2-print"), "-Werror", "-A", anchor], capture_output=True, check=False)
    assert (printed.returncode, printed.stderr) == (0, b"")
    return anchor, notes


class Exported:
    def __init__(self, source, folder, *options, **how):
        self.anchor, self.notes = export(source, folder, *options, **how)
        self.events, self.seconds, self.visits = defaultdict(list), Counter(), Counter()
        self.counters, stacks, counts = defaultdict(dict), defaultdict(list), Counter()
        with otf2.reader.open(str(self.anchor)) as reader:
            self.definitions = reader.definitions
            for location, event in reader.events:
                counts[location] += 1
                kind, stack = type(event).__name__, stacks[location]
                self.events[kind].append(event)
                if kind == "Enter":
                    stack.append(event)
                elif kind == "Leave":
                    enter = stack.pop()
                    assert enter.region is event.region
                    self.seconds[event.region] += (event.time - enter.time) / 1e9
                    self.visits[event.region.name] += 1
                elif kind == "Metric":
                    for member, value in zip(event.metric.members, event.values, strict=True):
                        assert value / 1e9 >= self.counters[member.name].get(location, 0)
                        self.counters[member.name][location] = value / 1e9
                elif kind.startswith("Mpi"):
                    assert stack[-1].region.paradigm == otf2.Paradigm.MPI
        assert not any(stacks.values())
        assert all(counts[one] == one.number_of_events for one in self.definitions.locations)

    def time(self, test):
        return sum(seconds for region, seconds in self.seconds.items() if test(region))

    def bytes(self, *kinds):
        return sum(getattr(one, "msg_length", 0) + getattr(one, "bytes", 0) for k in kinds for one in self.events[k])


def check_import(source, anchor, folder, *metrics):
    before, after = Imported(source, folder / "before"), Imported(anchor, folder / "after")
    for name in metrics:
        assert after.summary["metrics"].get(name, 0) == pytest.approx(before.summary["metrics"].get(name, 0)), name

    def messages(found):
        calls, ranks = found.rows("calls"), [row.rank for row in found.rows("profiles")]
        rows = (row for row in found.rows("messages") if found.name(calls[row.call].context) != "MPI_Comm_free")
        # OTF2's probes have no size.
        return sorted(
            (
                ranks[row.profile],
                calls[row.call].time_ns,
                row.kind,
                row.partner,
                row.tag,
                row.bytes * (row.kind != Message.PROBE),
            )
            for row in rows
        )

    def operations(found):
        calls = found.rows("calls")
        return sorted(
            (row.time_ns, row.duration_ns, row.kind, row.bytes, found.name(row.context), calls[row.call].time_ns)
            for row in found.rows("operations")
        )

    assert messages(after) == messages(before)
    assert operations(after) == operations(before)
    return before, after


def check_round_trip(source, exported, folder, *metrics):
    before, after = check_import(source, exported.anchor, folder, *metrics)
    ours, theirs = pyprof_json("path", before.path), pyprof_json("path", after.path)
    assert theirs["waits"] == pytest.approx(ours["waits"], abs=1e-6)
    totals = {name: sum(values.values()) for name, values in exported.counters.items()}
    assert totals["WAITING"] == pytest.approx(sum(ours["waits"].values()), abs=1e-6)
    # The time before a process starts lies on no location.
    outside = Counter(next((one for one in ours["regions"] if one["name"] == "<not started>"), {}))
    assert totals["BLAME"] == pytest.approx(totals["WAITING"] * (1 - outside["blame"]), abs=1e-6)
    assert totals["CRITICAL_PATH"] == pytest.approx(ours["span"] * (1 - outside["critical_path"]), abs=1e-6)
    return before.summary["metrics"]


def test_mpi(mpi_run, tmp_path):
    found = Exported(mpi_run, tmp_path)
    metrics = check_round_trip(mpi_run, found, tmp_path, "MPI:TIME", "MPI:COUNT", "MPI:SENT", "MPI:COLLECTIVE")
    assert found.time(lambda region: region.paradigm == otf2.Paradigm.MPI) == pytest.approx(metrics["MPI:TIME"])
    assert found.bytes("MpiSend") == found.bytes("MpiRecv") == metrics["MPI:SENT"] == 32
    assert {(one.receiver, one.communicator.name) for one in found.events["MpiSend"]} == {(1, "MPI_COMM_WORLD")}
    assert max(found.counters["WAITING"].items(), key=lambda pair: pair[1])[0].group.name == "MPI Rank 1"
    assert [one.group.name for one in found.definitions.locations][:2] == ["MPI Rank 0", "MPI Rank 1"]
    (main,) = (region for region in found.seconds if region.name == "main")
    assert (Path(main.source_file).name, main.begin_line_number > 0) == ("delays.c", True)


@pytest.mark.full
def test_every_kind_of_message(tmp_path):
    mpi = Mpi("openmpi", tmp_path)
    mpi.measure(tmp_path, mpi.build("../exchange/kinds.c"), ranks=2)
    found = Exported(tmp_path / "m", tmp_path)
    check_round_trip(tmp_path / "m", found, tmp_path, "MPI:SENT", "MPI:RECEIVED", "MPI:COLLECTIVE", "MPI:ONE_SIDED")
    # On the reversed communicator, each rank's partner has the number that it has itself in the world.
    assert sorted((one.receiver, one.msg_length) for one in found.events["MpiIsend"]) == [(0, 4), (1, 8)]
    assert [len(found.events[kind]) for kind in ("MpiIrecv", "MpiProbe", "NonBlockingCollectiveComplete")] == [2, 1, 2]
    assert "left out" not in found.notes


@pytest.mark.full
def test_an_intercommunicator(tmp_path):
    """The otf2 package cannot read the definition of one, though its C library can."""
    mpi = Mpi("openmpi", tmp_path)
    mpi.measure(tmp_path, mpi.build("../exchange/kinds.c"), "between", ranks=2)
    check_import(tmp_path / "m", export(tmp_path / "m", tmp_path)[0], tmp_path, "MPI:SENT")


@pytest.mark.full
def test_gpu(gpu_run, tmp_path):
    found = Exported(gpu_run, tmp_path)
    metrics = check_round_trip(gpu_run, found, tmp_path, "GKER", "GKER:COUNT", "GXCOPY", "GXCOPY:H2D", "GXCOPY:D2H")
    is_kernel = lambda one: (one.paradigm, one.region_role) == (otf2.Paradigm.OPENCL, otf2.RegionRole.FUNCTION)  # noqa: E731
    assert found.time(is_kernel) == pytest.approx(metrics["GKER"])
    assert [found.bytes("RmaGet"), found.bytes("RmaPut")] == [metrics["GXCOPY:H2D"], metrics["GXCOPY:D2H"]]
    streams = [one for one in found.definitions.locations if one.type == otf2.LocationType.ACCELERATOR_STREAM]
    assert [one.group.location_group_type for one in streams] == [otf2.LocationGroupType.ACCELERATOR] * 2


@pytest.mark.full
def test_threads_and_regions(cpu_run, tmp_path):
    found = Exported(cpu_run, tmp_path)
    check_round_trip(cpu_run, found, tmp_path, "OMP:IDLE", "OMP:TIME")
    assert found.visits["share"] == 2
    assert len(found.events["ThreadTeamBegin"]) == 2 * len(found.events["ThreadJoin"]) > 0


@pytest.mark.full
def test_one_rank_keeps_its_messages(mpi_run, tmp_path):
    found = Exported(mpi_run, tmp_path, "--rank", "1")
    assert (found.bytes("MpiSend"), found.bytes("MpiRecv")) == (0, 32)
    assert {one.group.name for one in found.definitions.locations if one.number_of_events} == {"MPI Rank 1"}


@pytest.mark.parametrize(
    ("options", "sizes", "barriers"),
    [
        (("--from", "0.0015"), [2, 3], 2),
        pytest.param(("--to", "0.0035"), [1], 0, marks=pytest.mark.full),
        pytest.param(("--from", "0.0015", "--to", "0.0045"), [2], 0, marks=pytest.mark.full),
    ],
)
def test_no_message_is_cut_in_two(tmp_path, options, sizes, barriers):
    with writing(tmp_path / "in", ranks=2) as trace:
        sender, receiver = trace.mains
        meeting = [("mpi_collective_begin",), ("mpi_collective_end", otf2.CollectiveOp.BARRIER, trace.world, 0, 0, 0)]
        with sender.inside("main", 0, 7000), receiver.inside("main", 0, 7000):
            for size in (1, 2, 3):
                start = 1000 * size
                sender.visit("MPI_Send", start, start + 10, ("mpi_send", 1, trace.world, 7, size))
                receiver.visit("MPI_Recv", start + 2000, start + 2010, ("mpi_recv", 0, trace.world, 7, size))
            sender.visit("MPI_Barrier", 4000, 6010, *meeting)
            receiver.visit("MPI_Barrier", 6000, 6010, *meeting)
    found = Exported(tmp_path / "in", tmp_path, *options)
    assert [[one.msg_length for one in found.events[kind]] for kind in ("MpiSend", "MpiRecv")] == [sizes, sizes]
    assert len(found.events["MpiCollectiveEnd"]) == barriers
    assert "whose other side is outside the export" in found.notes


@pytest.mark.full
@pytest.mark.skipif(not DATA.is_dir(), reason="the collection of real traces is absent")
@pytest.mark.parametrize("name", ["2_cuda_simple", "ping-pong-otf2", "4_mpi_ls_barr", "2_jacobi_blame_cpu_050"])
def test_real_traces(name, tmp_path):
    metrics = "MPI:TIME", "MPI:SENT", "MPI:COLLECTIVE", "GKER", "GXCOPY", "GXCOPY:H2D", "OMP:TIME"
    check_round_trip(DATA / name, Exported(DATA / name, tmp_path), tmp_path, *metrics)


@pytest.mark.full
def test_the_analysis_is_left_out_if_memory_cannot_hold_it(mpi_run, tmp_path, monkeypatch):
    run("pyprof", mpi_run)
    monkeypatch.setattr(counters, "available_memory", lambda: 1000)
    (note,) = EXPORTERS["otf2"].write(select(Database(mpi_run / "database")), tmp_path)
    assert "the critical path are left out" in note
    with otf2.reader.open(str(tmp_path / "traces.otf2")) as reader:
        kinds = {type(event).__name__ for _, event in reader.events}
    assert kinds & {"Metric", "MpiSend"} == {"MpiSend"}


@pytest.mark.parametrize("room", [500, pytest.param(0, marks=pytest.mark.full)])
def test_no_room_gives_one_line_and_leaves_nothing(mpi_run, tmp_path, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "could not be written" in error_line("pyprof", *FORMAT, mpi_run, "-o", tmp_path / "out", preexec_fn=limit)
    assert not list(tmp_path.glob("*out*")) + list(tmp_path.glob(".pyprof*"))


@pytest.mark.full
def test_a_missing_extra_gets_its_command(mpi_run, tmp_path):
    script = "import sys; sys.modules['otf2'] = None; from hpcscope.analysis.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, *FORMAT, mpi_run, "-o", tmp_path / "out"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, "pip install 'otf2" in line) == (1, True)
