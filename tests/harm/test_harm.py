"""Ordinary programs that profilers tend to break. Each must print and end under pyrun as it does alone."""

import functools
import re

import pytest

from harm.corpus import CASES, EVENTS, METRICS, build_case, check_profile, run_apart
from support.commands import BIN, run
from support.machines import emulated_machine

# They depend on the layout of signal frames, or on unwinding through the shim.
EMULATED_CASES = [
    *("action_flags", "alt_stack", "edit_context", "fork_in_handler", "nested_handlers", "own_segv"),
    *("stack_overflow", "jump_from_handler", "jump_from_waits", "cancel_async", "cancel_blocked"),
    *("fortified_jump", "overflow_in_call"),
]
# These get into the allocator and stdio at the worst moments.
QUICK_WRAPPED_CASES = {
    *("cancel_async", "early_and_late_calls", "fork_threaded", "jump_from_handler", "stdio_forms", "tiny_stacks"),
}


@functools.cache
def counters_are_ready():
    return re.search(r"^\s*page-faults\s+ready", run("pyrun", "-L").stdout, re.MULTILINE) is not None


@pytest.fixture(scope="module")
def case(request, tmp_path_factory):
    """A case's name and program, and how it runs alone."""
    folder = tmp_path_factory.mktemp(request.param)
    program = build_case(request.param, folder)
    alone = run_apart([program], folder / "alone")
    assert alone.output.endswith("done\n"), alone
    return request.param, program, alone


def is_quick(name, mode):
    return mode == "default" or (mode == "wrapped" and name in QUICK_WRAPPED_CASES)


@pytest.mark.parametrize(
    ("case", "mode"),
    [
        pytest.param(name, mode, marks=() if is_quick(name, mode) else pytest.mark.full)
        for name in CASES
        for mode in EVENTS
    ],
    indirect=["case"],
    scope="module",
)
def test_case_is_unharmed_and_measured(case, mode, tmp_path):
    if mode == "counters" and not counters_are_ready():
        pytest.skip("perf events are not allowed here")
    name, program, alone = case
    measured = run_apart([BIN / "pyrun", "-t", *EVENTS[mode], "-o", tmp_path / "m", program], tmp_path / "measured")
    assert measured == alone
    check_profile(name, tmp_path / "m", measured, METRICS[mode])


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    return emulated_machine(tmp_path_factory)


@pytest.mark.full
@pytest.mark.parametrize("name", EMULATED_CASES)
def test_case_is_unharmed_on_the_other_architecture(emulated, name, tmp_path):
    program = build_case(name, tmp_path, emulated.compiler, [*emulated.link_flags, "-DCASE_EMULATED"])
    alone = run_apart([*emulated.emulator, program], tmp_path / "alone")
    assert alone.output.endswith("done\n"), alone
    for mode in ("default", "realtime", "wrapped"):
        preload = emulated.preload(EVENTS[mode])
        measurements = tmp_path / f"{mode}-measurements"
        command = ["env", "-u", "LD_PRELOAD", *emulated.emulator, "-E", f"LD_PRELOAD={preload}", program]
        measured = run_apart([BIN / "pyrun", "-t", *EVENTS[mode], "-o", measurements, *command], tmp_path / mode)
        assert measured == alone, mode
        check_profile(name, measurements, measured, METRICS[mode])
