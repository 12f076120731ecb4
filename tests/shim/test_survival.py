"""Kills, full disks and limits: the program goes on, and what was recorded stays."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

from hpcscope.runtime.measurement import open_measurement
from hpcscope.runtime.model import Ending
from hpcscope.runtime.reader import read_process
from support.commands import BIN, folded, pyprof_json, run
from support.machines import Machine
from support.profiles import seconds_under
from support.tools import need

# At the tick's rate, or above it where that is allowed.
FAST = ["-t", "-r", "-e", "CPUTIME@f5000"]


@pytest.fixture(scope="module")
def growing(tmp_path_factory):
    return Machine().build(tmp_path_factory.mktemp("growing") / "growing", "shim/growing.c")


class Job:
    """Runs `growing` until it has made some progress."""

    def __init__(self, folder, program, *options):
        self.output = folder / "m"
        self._progress = folder / "progress"
        self._progress.write_bytes(bytes(8))
        with self._progress.open("r+b") as stdout:
            command = [BIN / "pyrun", "-q", *options, "-o", self.output, program, "60", "threads"]
            self.process = subprocess.Popen(command, stdout=stdout, preexec_fn=self._no_core_files)
        self.wait_for(0)

    @staticmethod
    def _no_core_files():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def seconds_worked(self):
        return int.from_bytes(self._progress.read_bytes(), sys.byteorder) / 1e9

    def wait_for(self, seconds):
        while self.seconds_worked() <= seconds:
            assert self.process.poll() is None
            time.sleep(0.001)

    def kill(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        assert self.process.wait() == -number


def check_whole(measurement, worked_seconds):
    (process,) = map(read_process, open_measurement(measurement).process_files())
    assert process.warnings == []
    main = process.values.thread == 0
    traced = sum(len(piece.time_ns) for piece in process.trace() if piece.thread == 0)
    assert process.ending is Ending.RUNNING or traced - int(process.values.samples[main].sum()) in (0, 1)
    return worked_seconds - process.values.total[main].sum() / 1e9


@pytest.mark.parametrize("kills", [100, pytest.param(300, marks=pytest.mark.full)])
@pytest.mark.full
def test_hundreds_of_kills_at_random_moments(growing, tmp_path, kills):
    chooser = random.Random(3)
    missing = []
    for _ in range(kills):
        job = Job(tmp_path, growing, *FAST)
        time.sleep(chooser.uniform(0, 0.06))
        job.kill(chooser.choice([signal.SIGKILL] * 3 + [signal.SIGTERM, signal.SIGSEGV]))
        missing.append(check_whole(job.output, job.seconds_worked()))
        shutil.rmtree(job.output)
    # Only the time since the last sample may be missing. Without perf events that is a tick or, under load, several.
    assert sorted(missing)[kills * 9 // 10] < 0.015


def test_a_running_job_reads_cleanly_and_a_killed_one_is_named(growing, tmp_path):
    job = Job(tmp_path, growing, *FAST)
    try:
        for _ in range(20):
            assert check_whole(job.output, job.seconds_worked()) < 0.1
        job.process.send_signal(signal.SIGSTOP)
        assert "still running" in " ".join(pyprof_json("summary", job.output)["warnings"])
    finally:
        job.kill()
    summary = pyprof_json("summary", job.output)
    assert not summary["complete"]
    assert any(f"{job.process.pid} (growing) did not finish" in warning for warning in summary["warnings"])


def check_stopped_recording(measurement, reason):
    """`growing 2` ran out of room early on."""
    summary = pyprof_json("summary", measurement)
    assert summary["complete"]
    assert summary["dropped"] > 0
    assert summary["metrics"]["CPUTIME"] == pytest.approx(2, abs=0.1)
    assert seconds_under(folded(measurement), "steady") > 0.7
    warnings = " ".join(summary["warnings"])
    assert reason in warnings
    assert "the trace lacks" in warnings
    assert "damaged" not in warnings


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_max_size(growing, tmp_path):
    assert run("pyrun", *FAST, "--max-size", "96K", "-o", tmp_path / "m", growing, 2).stdout == "done\n"
    assert 64 * 1024 < size_of(tmp_path / "m") <= 96 * 1024
    check_stopped_recording(tmp_path / "m", "--max-size")


def test_max_size_is_for_all_processes_together(growing, tmp_path):
    script = f"for i in 1 2 3 4 5 6 7 8; do '{growing}' 0.1; done"
    assert run("pyrun", *FAST, "--max-size", "128K", "-o", tmp_path / "m", "sh", "-c", script).stdout == "done\n" * 8
    assert size_of(tmp_path / "m") <= 128 * 1024
    assert pyprof_json("summary", tmp_path / "m")["samples"] > 0


def test_a_limit_on_file_size(growing, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (90000, 90000))

    assert run("pyrun", *FAST, "-o", tmp_path / "m", growing, 2, preexec_fn=limit).stdout == "done\n"
    check_stopped_recording(tmp_path / "m", "File too large")


@pytest.mark.parametrize("old_kernel", [False, True])
def test_a_full_disk(growing, forbid, tmp_path, old_kernel):
    private_mounts = [need("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*private_mounts, "mount", "-t", "tmpfs", "none", tmp_path], check=False).returncode:
        pytest.skip("cannot mount a small file system here")
    (tmp_path / "disk").mkdir()
    size = max(96 * 1024, 4 * resource.getpagesize())
    script = f'mount -t tmpfs -o size={size} none disk && "$@" && cp -r disk/m .'
    command = [*[forbid, "old-kernel"] * old_kernel, BIN / "pyrun", *FAST, "-q", "-o", "disk/m", growing, "2"]
    result = subprocess.run([*private_mounts, "sh", "-c", script, "sh", *command], cwd=tmp_path, capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"done\n", b"")
    check_stopped_recording(tmp_path / "m", "No space left")


def test_the_directory_may_vanish(growing, tmp_path):
    script = f"rm -r '{tmp_path}/m'; exec '{growing}' 0.2"
    assert run("pyrun", *FAST, "-o", tmp_path / "m", "sh", "-c", script).stdout == "done\n"


@pytest.mark.full
def test_a_long_trace_is_whole_and_leaves_memory(tmp_path):
    """Every wait is a sample here, which makes a long trace quickly."""
    script = (
        "import time\nfor _ in range(120000): time.sleep(1e-5)\nprint(open('/proc/self/maps').read().count('.hpcs'))"
    )
    result = run("pyrun", "-t", "-e", "REALTIME@100", "-o", tmp_path / "m", sys.executable, "-c", script)
    (process,) = map(read_process, open_measurement(tmp_path / "m").process_files())
    assert process.warnings == []
    assert sum(len(piece.time_ns) for piece in process.trace()) >= process.values.samples.sum() > 50000
    assert int(result.stdout) < process.path.stat().st_size // 65536


def test_scratch_files_are_collected_at_exit(lives, tmp_path):
    run(
        "pyrun",
        "-t",
        "--scratch",
        tmp_path / "fast disk",
        "-o",
        tmp_path / "m",
        "sh",
        "-c",
        f"'{lives}' forks; exec '{lives}' execs",
    )
    assert os.listdir(tmp_path / "fast disk") == []
    assert not any(path.is_symlink() for path in (tmp_path / "m/processes").iterdir())
    summary = pyprof_json("summary", tmp_path / "m")
    assert (summary["processes"], summary["complete"], summary["warnings"]) == (3, True, [])
    assert summary["metrics"]["CPUTIME"] == pytest.approx(1.4, abs=0.05)


@pytest.mark.parametrize("collector", [["pyprof"], ["pyrun", "--collect"]], ids=lambda words: words[0])
@pytest.mark.full
def test_scratch_files_of_a_killed_job_are_collected_afterwards(growing, tmp_path, collector):
    job = Job(tmp_path, growing, "-t", "--scratch", tmp_path / "scratch")
    try:
        job.wait_for(0.2)
        assert pyprof_json("summary", job.output)["samples"] > 0
    finally:
        job.kill()
    (left,) = (tmp_path / "scratch").iterdir()

    hidden = left.rename(tmp_path / "on another node")
    assert (
        "pyrun --collect"
        in run("pyprof", job.output, status=None).stderr + run("pyprof", job.output, status=None).stdout
    )
    hidden.rename(left)
    run(*collector, job.output)
    assert not left.exists()
    assert check_whole(job.output, job.seconds_worked()) < 0.1


def test_collecting_follows_no_foreign_link(growing, tmp_path):
    job = Job(tmp_path, growing)
    job.kill()
    (file,) = (job.output / "processes").iterdir()
    precious = file.rename(tmp_path / "precious")
    file.symlink_to(precious)
    run("pyrun", "--collect", job.output)
    assert precious.exists()


def test_a_live_process_in_a_container_keeps_its_scratch_file(growing, tmp_path):
    container = [need("unshare"), "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*container, "true"], check=False).returncode:
        pytest.skip("cannot make a pid namespace here")
    script = f"echo; read line; exec '{growing}' 0.3"
    command = [*container, BIN / "pyrun", "--scratch", tmp_path / "s", "-o", tmp_path / "m", "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert "still running" in " ".join(pyprof_json("summary", tmp_path / "m")["warnings"])
        process.communicate(b"\n")
    summary = pyprof_json("summary", tmp_path / "m")
    assert summary["complete"]
    assert summary["metrics"]["CPUTIME"] > 0.3


@pytest.mark.full
def test_every_lost_page_is_noticed(growing, tmp_path):
    """As after a node's death, when some pages had not been written back."""
    run("pyrun", *FAST, "-o", tmp_path / "m", growing, 1.5)
    (path,) = open_measurement(tmp_path / "m").process_files()
    whole = path.read_bytes()
    assert len(whole) > 65536

    def profile(process):
        columns = [*process.contexts, *process.values, *(piece.context for piece in process.trace())]
        return [column.tolist() for column in columns]

    intact = profile(read_process(path))
    for start in range(4096, len(whole), 4096):
        path.write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
        process = read_process(path)
        # A page inside the vDSO's image holds nothing of the profile.
        assert any(path.name in warning for warning in process.warnings) or profile(process) == intact, start


def test_a_process_that_hangs_in_its_last_flush_is_still_running(tmp_path):
    source = tmp_path / "flush.c"
    source.write_text(
        "#include <stdio.h>\nchar buffer[1 << 22];\n"
        'int main(void) { setvbuf(stdout, buffer, _IOFBF, sizeof buffer); printf("%2000000d", 1); }'
    )
    command = [BIN / "pyrun", "-o", tmp_path / "m", Machine().build(tmp_path / "flush", source)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.read(1)
        time.sleep(1.1)
        assert not pyprof_json("summary", tmp_path / "m")["complete"]
        process.communicate()
    assert pyprof_json("summary", tmp_path / "m")["complete"]
