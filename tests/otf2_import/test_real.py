"""Traces that Score-P wrote, against the totals that other readers give for them."""

import re
import shlex
from collections import Counter
from pathlib import Path

import otf2
import pytest

from hpcscope.runtime.mpi.model import Message
from hpcscope.runtime.openmp import Event
from otf2_import.writing import Imported
from support.commands import run

DATA = Path(__file__).resolve().parents[3] / "shared/data"

pytestmark = pytest.mark.skipif(not (DATA / "otf2").is_dir(), reason="the collection of real traces is absent")


def stated(name):
    """Enters, span, the region with the most exclusive time, and that time."""
    row = rf"\| `{name}` \|[^|]*\|[^|]*\|[^|]*\| ([\d,]+) \| ([\d.]+) \| `(.*)` ([\d.]+) \|"
    enters, span, region, seconds = re.search(row, (DATA / "SOURCES.md").read_text()).groups()
    return int(enters.replace(",", "")), float(span), region, float(seconds)


@pytest.mark.parametrize(
    "name",
    [
        "2_cuda_simple",
        *(
            pytest.param(name, marks=pytest.mark.full)
            for name in ("ping-pong-otf2", "ping-pong-otf2-papi", "4_mpi_ls_barr", "2_jacobi_blame_cpu_050")
        ),
    ],
)
def test_totals(name, tmp_path):
    anchor = DATA / "otf2" / name / "traces.otf2"
    found = Imported(anchor, tmp_path / "db")
    enters, span, hottest, seconds = stated(name)
    metrics = Counter(found.summary["metrics"])
    assert metrics["CALLS"] + metrics["GKER:COUNT"] == enters
    assert max(row.end_ns for row in found.rows("processes")) - found.start_ns == pytest.approx(span * 1e9, abs=1000)
    exclusive = Counter()
    for path, microseconds in found.values("REALTIME").items():
        exclusive[path.rpartition(";")[2]] += microseconds / 1e6
    assert exclusive.most_common(1) == [(hottest, pytest.approx(seconds, abs=1e-6))]
    assert found.summary["complete"]

    counts, sizes = Counter(), Counter()
    with otf2.reader.open(str(anchor)) as reader:
        for _, event in reader.events:
            counts[type(event).__name__] += 1
            sizes[type(event).__name__] += getattr(event, "msg_length", 0) + getattr(event, "bytes", 0)
    assert [metrics[key] for key in ("MPI:SENT", "MPI:RECEIVED")] == [sizes["MpiSend"], sizes["MpiRecv"]]
    assert [metrics[key] for key in ("GXCOPY:H2D", "GXCOPY:D2H")] == [sizes["RmaGet"], sizes["RmaPut"]]
    assert len(found.rows("trace")) == 2 * metrics["CALLS"]
    messages, events = (Counter(row.kind for row in found.rows(table)) for table in ("messages", "openmp_events"))
    assert messages[Message.COLLECTIVE] == counts["MpiCollectiveEnd"] + 2 * found.summary["ranks"]
    assert events[Event.FORK] == events[Event.JOIN] == counts["ThreadFork"]
    assert events[Event.FORK] + events[Event.BEGIN] == counts["ThreadTeamBegin"]

    # Each kernel has a namesake on the host, and each copy's call names its direction.
    operations = found.rows("operations")
    assert len({row.call for row in operations}) == len(operations)
    for *above, call, operation in (found.names(context).split(";") for context in {row.context for row in operations}):
        assert operation in above or operation == f"<copy {call[-4]}2{call[-1]}>"


@pytest.mark.full
def test_every_verb_and_next_step_works():
    folder = DATA / "otf2/2_cuda_simple"
    steps = [shlex.split(step) for step in re.findall(r"pyprof (.*)", run("pyprof", folder).stdout)]
    assert steps
    steps += [[verb, folder] for verb in ("top", "tree", "source", "where")]
    for step in [*steps, ["callers", folder, "MPI_Allreduce"], ["export", "--format", "folded", folder]]:
        assert run("pyprof", *step).stdout
