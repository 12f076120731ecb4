"""Kernels, copies, and what waits for them."""

import pytest
from otf2 import LocationGroupType, Paradigm, ParameterType, Type

from hpcscope.analysis.database.schema import DependencyKind
from otf2_import.writing import Imported, writing
from support.commands import pyprof_json


def launches(found):
    """Each operation's path, and when its launch began."""
    calls, operations = found.rows("calls"), sorted(found.rows("operations"), key=found.time)
    return [(found.names(row.context), found.time(calls[row.call]) if row.call >= 0 else None) for row in operations]


def dependencies(found):
    """When the call began, the kind, the handle of the stream that waits, and the operation that is awaited."""
    calls, handles = found.rows("calls"), [*(row.handle for row in found.rows("streams")), None]
    names = [*(found.name(row.context) for row in found.rows("operations")), None]
    return [
        (found.time(calls[row.call]), DependencyKind(row.kind).name, handles[row.stream], names[row.operation])
        for row in found.rows("dependencies")
    ]


def test_references_tie_calls_to_streams_and_events(tmp_path):
    with writing(tmp_path / "t") as trace:
        main = trace.main
        context = trace.define.location_group(
            "CUDA Context 1",
            location_group_type=LocationGroupType.ACCELERATOR,
            system_tree_parent=trace.node,
            creating_location_group=trace.processes[0],
        )
        first, second = (trace.stream(f"CUDA[1:{handle}]", group=context) for handle in (7, 13))
        trace.everyone(Paradigm.CUDA, [first, second, main])
        window = trace.define.rma_win("copies", comm=trace.communicator("", [main, first, second], Paradigm.CUDA))
        stream = trace.define.attribute("CUDA_STREAM_REF", type=Type.LOCATION)
        event = trace.define.attribute("CUDA_EVENT_REF", type=Type.UINT64)
        result = trace.define.attribute("CUDA_DRV_API_RESULT", type=Type.UINT32)
        with main.inside("main", 0, 200):
            main.visit("cuLaunchKernel", 1, 2, entering={stream: first.location})
            with main.inside("cudaLaunchKernel", 3, 6):
                main.visit("cuLaunchKernel", 4, 5, entering={stream: second.location})
            main.visit("cuEventRecord", 7, 8, entering={stream: first.location, event: 2**63 + 5})
            main.visit("cuStreamWaitEvent", 9, 10, entering={stream: second.location, event: 2**63 + 5})
            main.visit("cuEventQuery", 11, 12, leaving={event: 2**63 + 5, result: 600})
            main.visit("cuStreamSynchronize", 13, 31, entering={stream: second.location})
            main.visit("cuEventSynchronize", 32, 61, entering={event: 2**63 + 5})
            main.visit("cuEventQuery", 62, 63, leaving={event: 2**63 + 5, result: 0})
            main.visit("cuMemcpyDtoH_v2", 70, 80)
            main.visit("cuMemcpyHtoDAsync_v2", 81, 82)
            main.visit("cuCtxSynchronize", 83, 101)
        first.visit("COMPUTE IDLE", 0, 20)
        first.visit("_Z4slowPf", 20, 60)
        first.rma_put(72, window, 0, 400, 42)
        first.rma_op_complete_blocking(78, window, 42)
        first.rma_get(90, window, 0, 800, 42)
        first.rma_op_complete_blocking(100, window, 42)
        second.visit("quick", 10, 30)

    found = Imported(tmp_path / "t", tmp_path / "db")
    assert launches(found) == [
        ("main;cudaLaunchKernel;quick", 3),
        ("main;cuLaunchKernel;slow", 1),
        ("main;cuMemcpyDtoH;<copy D2H>", 70),
        ("main;cuMemcpyHtoDAsync;<copy H2D>", 81),
    ]
    assert dependencies(found) == [
        (9, "STREAM_WAITS", 13, "slow"),
        (11, "HOST_POLLS", None, "slow"),
        (13, "HOST_WAITS", None, "quick"),
        (32, "HOST_WAITS", None, "slow"),
        (62, "HOST_WAITS", None, "slow"),
        (70, "HOST_WAITS", None, "<copy D2H>"),
        (83, "HOST_WAITS", None, "<copy H2D>"),
    ]
    assert (found.summary["processes"], found.summary["threads"], found.summary["warnings"]) == (1, 1, [])
    assert found.values("GXCOPY:H2D") == {"main;cuMemcpyHtoDAsync;<copy H2D>": 800}
    assert found.values("GSYNC:STR") == {"main;cuStreamSynchronize": 18}
    assert sum(found.values("GIDLE").values()) == 200 - 50 - 6 - 10
    assert found.values("GIDLE")["main;cuMemcpyDtoH"] == 4
    report = pyprof_json("gpu", found.path)
    assert [(row["name"], row["total"]) for row in report["kernels"]] == [("slow", 40e-6), ("quick", 20e-6)]
    assert [(row.vendor, row.number) for row in found.rows("devices")] == [("nvidia", 1)]


def test_a_lost_kernel_misleads_no_further_than_the_next_synchronisation(tmp_path):
    with writing(tmp_path / "t") as trace:
        main, stream = trace.main, trace.stream("CUDA[0:7]")
        for at in (0, 100):
            main.visit("cudaLaunchKernel", at, at + 1)
            main.visit("cudaLaunchKernel", at + 2, at + 3)
            main.visit("cudaStreamQuery", at + 4, at + 5)
            main.visit("cudaStreamSynchronize", at + 6, at + 50)
        for name, start in (("b", 20), ("c", 110), ("d", 120)):
            stream.visit(name, start, start + 10)

    found = Imported(tmp_path / "t", tmp_path / "db")
    assert launches(found) == [("cudaLaunchKernel;b", 2), ("cudaLaunchKernel;c", 100), ("cudaLaunchKernel;d", 102)]
    assert dependencies(found)[2:] == [(104, "HOST_POLLS", None, "d"), (106, "HOST_WAITS", None, "d")]
    assert [text.removeprefix("the process ") for text in found.summary["warnings"]] == [
        "launched kernels that are not in the trace: 1",
        "had GPU operations whose launch is a guess: 1",
    ]


@pytest.mark.full
def test_call_sites_and_times_stand_in_for_references(tmp_path):
    with writing(tmp_path / "t") as trace:
        main, first, second = trace.main, trace.stream("CUDA[0:7]"), trace.stream("CUDA[0:8]")
        site = trace.define.parameter("callsite id", parameter_type=ParameterType.UINT64)
        main.visit("cudaLaunchKernel", 0, 1, ("parameter_unsigned_int", site, 11))
        main.visit("cudaLaunchKernel", 2, 3, ("parameter_unsigned_int", site, 22))
        main.visit("cudaStreamSynchronize", 4, 21)
        main.visit("cudaEventSynchronize", 22, 41)
        first.visit("late", 30, 40, ("parameter_unsigned_int", site, 11))
        first.visit("stray", 50, 60, ("parameter_unsigned_int", site, 33))
        second.visit("early", 10, 20, ("parameter_unsigned_int", site, 22))

    found = Imported(tmp_path / "t", tmp_path / "db")
    assert launches(found) == [
        ("cudaLaunchKernel;early", 2),
        ("cudaLaunchKernel;late", 0),
        ("<unknown launch>;stray", None),
    ]
    assert dependencies(found) == [(4, "HOST_WAITS", None, "early"), (22, "HOST_WAITS", None, "late")]
