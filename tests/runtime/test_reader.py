"""Reading process files: as written, as stored by a release, and damaged."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcscope.runtime import records
from hpcscope.runtime.measurement import open_measurement
from hpcscope.runtime.model import NO_PARENT, Ending, Unreadable
from hpcscope.runtime.reader import read_process
from support.commands import error_line, pyprof_json, run
from support.damage import damage
from support.machines import Machine

STORED = Path(__file__).parent / "measurement-v1"
STORED_SAMPLES, STORED_SECONDS = 294, 1.504524102


def processes(path):
    return [read_process(file) for file in open_measurement(path).process_files()]


@pytest.fixture(scope="module")
def stored_bytes():
    return max((file.read_bytes() for file in open_measurement(STORED).process_files()), key=len)


def test_the_trace_has_each_sample_once_and_in_order(tmp_path):
    program = Machine().build(tmp_path / "split", "shim/split.c")
    run("pyrun", "-t", "-o", tmp_path / "m", program)
    (process,) = processes(tmp_path / "m")
    traced = Counter()
    for piece in process.trace():
        thread = process.threads[piece.thread]
        assert np.all(np.diff([thread.start_ns, *piece.time_ns, thread.end_ns]) >= 0)
        traced.update(piece.context.tolist())
    assert traced == +Counter(dict(zip(process.values.context.tolist(), process.values.samples.tolist(), strict=True)))
    assert traced.total() > 100


def test_without_t_there_is_no_trace(tmp_path):
    run("pyrun", "-o", tmp_path / "m", Machine().build(tmp_path / "rhythm", "shim/rhythm.c"), 0.001, 0.1)
    (process,) = processes(tmp_path / "m")
    assert process.values.samples.sum() > 0
    assert list(process.trace()) == []


def leb128(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + leb128(number // 128)


@given(st.lists(st.tuples(st.integers(-(2**50), 2**50), st.integers(0, 2**64 - 1))), st.integers(2**59, 2**60))
def test_packed_records_decode(pairs, first_time):
    data = b"".join(leb128(2 * abs(step) - (step < 0)) + leb128(context) for step, context in pairs)
    samples = records.unpack_trace(data + b"\x05\x85", records.SAMPLE, first_time)
    assert samples["context"].tolist() == [context for _, context in pairs]
    assert np.diff([first_time, *samples["time_us"].tolist()]).tolist() == [step for step, _ in pairs]


def test_version_1_opens_whole(tmp_path):
    (process,) = processes(STORED)
    assert (process.ending, process.warnings, len(process.threads)) == (Ending.EXITED, [], 3)
    assert sum(len(piece.time_ns) for piece in process.trace()) == process.values.samples.sum() == STORED_SAMPLES
    summary = pyprof_json("summary", shutil.copytree(STORED, tmp_path / "m"))
    assert (summary["samples"], summary["metrics"]) == (STORED_SAMPLES, {"CPUTIME": pytest.approx(STORED_SECONDS)})


def check_sound(process):
    """What the rest of the product relies on, however damaged the file."""
    parent, origin, _ = process.contexts
    assert np.all((parent >= NO_PARENT) & (parent < np.arange(len(parent))))
    assert np.all((origin >= 0) & (origin < len(process.origins)))
    assert np.all((process.values.context >= 0) & (process.values.context < len(parent)))
    assert np.all((process.values.metric >= 0) & (process.values.metric < len(process.metrics)))
    threads = {thread.index for thread in process.threads}
    assert set(process.values.thread.tolist()) <= threads
    for piece in process.trace():
        assert piece.thread in threads
        assert np.all(np.diff(piece.time_ns) >= 0)
        assert np.all((piece.context >= 0) & (piece.context < len(parent)))


@given(data=st.data())
def test_a_truncated_file_gives_what_is_left_and_is_named(stored_bytes, tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "truncated.hpcs"
    path.write_bytes(stored_bytes[: data.draw(st.integers(0, len(stored_bytes.rstrip(b"\0")) - 1))])
    process = read_process(path)
    if isinstance(process, Unreadable):
        assert path.stat().st_size < records.FILE_HEADER.itemsize
        assert str(path) in process.warning
    else:
        check_sound(process)
        assert any(f"{path} is cut short" in warning for warning in process.warnings)


def test_damaged_files_stay_sound(stored_bytes, tmp_path):
    noticed = 0
    for seed in range(1000):
        (tmp_path / "damaged.hpcs").write_bytes(damage(stored_bytes, seed))
        process = read_process(tmp_path / "damaged.hpcs")
        check_sound(process)
        noticed += any("damaged.hpcs" in warning for warning in process.warnings)
    assert noticed > 400


def test_damaged_files_reach_the_report(stored_bytes, tmp_path):
    shutil.copytree(STORED, tmp_path / "m")
    for seed in range(300):
        (tmp_path / f"m/processes/damaged-{seed}.hpcs").write_bytes(damage(stored_bytes, seed))
    (tmp_path / "m/processes/empty.hpcs").touch()
    summary = pyprof_json("summary", tmp_path / "m")
    assert summary["samples"] > 100 * STORED_SAMPLES
    assert not summary["complete"]
    assert any("empty.hpcs" in warning for warning in summary["warnings"])
    for verb in ("summary", "top", "tree", "callers"):
        assert run("pyprof", verb, tmp_path / "m").stdout


@pytest.mark.parametrize("command", ["pystruct", "pyprof"])
def test_a_newer_format_is_named(tmp_path, command):
    shutil.copytree(STORED, tmp_path / "m")
    (file,) = open_measurement(tmp_path / "m").process_files()
    file.write_bytes(b"HPCSCOPE\x07" + file.read_bytes()[9:])
    assert "version 7" in read_process(file).warning
    (tmp_path / "m/measurement.json").write_text('{"version": 9}')
    assert "version 9" in error_line(command, tmp_path / "m")


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', "[" * 100000], ids=len)
def test_a_damaged_manifest_is_named(tmp_path, text):
    (tmp_path / "measurement.json").write_text(text)
    assert "measurement.json is damaged" in error_line("pyprof", tmp_path)
