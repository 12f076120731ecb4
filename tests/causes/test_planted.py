"""Real programs with planted delays. They read the clock themselves, so the waits are known on any machine."""

import csv
import io
import re
import shlex
import sys

import pytest
from openmp.programs import build_openmp

from causes.reports import all_waits, marks, path_of, shares
from mpi.libraries import ENVIRONMENT, each_mpi
from support.commands import BIN, error_line, pyprof_json, run

DELAYS = "../causes/delays.c"
# With this, time in which a busy machine keeps a thread from running stays with that thread's code.
TRACE = ("-t", "-e", "REALTIME")


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def most(report, key):
    """On a very busy machine, a wait for a CPU may be long enough to pass for sleep."""
    return max((row for row in report["regions"] if row["name"] != "<off-cpu>"), key=lambda row: row[key])["name"]


def time_between(folder):
    return sum(max(late - early, 0) for late, early in zip(*marks(folder), strict=True))


@each_mpi("openmpi", among=("openmpi", "mpich"))
@pytest.mark.parametrize(
    ("scene", "kind"),
    [
        full("late_sender", "late_sender"),
        ("late_receiver", "late_receiver"),
        full("exchange", "late_sender"),
        ("polling", "late_sender"),
        full("probe", "late_sender"),
        full("matched_probe", "late_sender"),
        full("barrier", "barrier"),
        full("late_broadcast", "late_broadcast"),
        ("early_reduce", "early_reduce"),
        full("all_to_all", "all_to_all"),
        full("deferred_sum", "all_to_all"),
    ],
)
def test_mpi_waits_and_their_cause(mpi, tmp_path, scene, kind):
    mpi.measure(tmp_path, mpi.build(DELAYS), scene, ranks=2, options=TRACE)
    report = path_of(tmp_path / "m")
    site = report["wait_sites"][0]
    assert (site["kind"], site["waiter"], site["cause"]) == (kind, "rank 1", "rank 0")
    assert site["time"] == pytest.approx(time_between(tmp_path), rel=0.05)
    assert all_waits(report)[kind] >= site["time"]
    assert most(report, "rating") == most(report, "blame") == "planted"
    assert report["warnings"] == []


@pytest.mark.full
def test_polling_while_working_is_no_wait(mpi, tmp_path, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "OMPI_MCA_mpi_yield_when_idle", "0")  # or else a busy machine does make it wait
    mpi.measure(tmp_path, mpi.build(DELAYS), "overlap", ranks=2)
    assert path_of(tmp_path / "m")["waits"]["late_sender"] < 0.05 * time_between(tmp_path)


@pytest.mark.full
def test_the_hottest_function_is_not_on_the_path(mpi, tmp_path):
    mpi.measure(tmp_path, mpi.build(DELAYS), "hidden", ranks=2)
    assert pyprof_json("top", tmp_path / "m")[0]["name"] == "bulk"
    report = path_of(tmp_path / "m")
    assert {row["name"] for row in report["regions"][:2]} == {"planted", "common"}
    assert shares(report, "critical_path").get("bulk", 0) < 0.15


@each_mpi(among=("mpich",))
def test_a_killed_rank(mpi, tmp_path):
    mpi.measure(tmp_path, mpi.build(DELAYS), "killed", ranks=2, status=None)
    result = run("pyprof", "path", tmp_path / "m")
    assert "did not finish" in result.stderr
    assert most(path_of(tmp_path / "m"), "blame") == "planted"


@pytest.mark.parametrize(("scene", "kind"), [full("blocking", "gpu_blocking"), full("polling", "gpu_polling")])
def test_the_kernel_is_to_blame_for_its_host_and_for_the_other_rank(mpi, offload, tmp_path, scene, kind):
    mpi.measure(tmp_path, offload, scene, ranks=2, options=(*TRACE, "-e", "gpu=opencl"))
    report, (host, other) = path_of(tmp_path / "m"), marks(tmp_path)
    assert report["waits"][kind] == pytest.approx(sum(host[1::2]) - sum(host[::2]), rel=0.05)
    assert report["collective_waits"]["barrier"] == pytest.approx(sum(host[1::2]) - sum(other), rel=0.05)
    assert most(report, "blame") == "slow"
    assert [row["name"] for row in path_of(tmp_path / "m", "--by", "kernel")["regions"]] == ["slow"]


def test_blame_passes_through_a_stream_that_waits_for_another(mpi, offload, tmp_path):
    mpi.measure(tmp_path, offload, "streams", options=("-t", "-e", "gpu=opencl"))
    report = path_of(tmp_path / "m")
    assert report["waits"]["stream_dependency"] > 0
    assert report["waits"]["gpu_needless"] > 0
    assert most(path_of(tmp_path / "m", "--by", "kernel"), "blame") == "slow"


@pytest.mark.full
@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize(("offloaded", "first"), [("0.1", "relax_on_host"), ("0.9", "relax_on_device")])
def test_the_top_rating_of_a_jacobi_solver_follows_its_offloaded_share(mpi, offload, tmp_path, ranks, offloaded, first):
    mpi.alone(tmp_path, offload, "jacobi", "0.5")  # so that PoCL has compiled the kernel
    mpi.measure(tmp_path, offload, "jacobi", offloaded, ranks=ranks, options=("-t", "-e", "gpu=opencl"))
    assert path_of(tmp_path / "m")["regions"][0]["name"] == first


@pytest.fixture(scope="module", params=["libgomp", full("libomp")])
def threads(request, tmp_path_factory):
    return build_openmp(tmp_path_factory.mktemp("threads") / "threads", "causes/threads.c", runtime=request.param)


def measure(folder, *command, options=TRACE):
    run("pyrun", *options, "-o", "m", *command, cwd=folder)
    return folder / "m"


def test_an_openmp_barrier_and_the_forms_of_the_report(threads, tmp_path):
    source = measure(tmp_path, threads, "barriers")
    report = path_of(source)
    apart = sum(abs(one - other) for one, other in zip(*marks(tmp_path), strict=True))
    assert report["waits"]["openmp_barrier"] == pytest.approx(apart, rel=0.05)
    assert most(report, "rating") == most(report, "blame") == "planted"
    assert report["predicted_span"] == report["span"]
    assert most(path_of(source, "--by", "path"), "blame").endswith("];planted")

    loop = path_of(source, "--by", "loop")["regions"][0]
    assert loop["name"].startswith("loop at work.h:")
    by_loop, by_function = (path_of(source, "--what-if", f"{name}=0.5") for name in (loop["name"], "planted"))
    assert by_loop["predicted_span"] == pytest.approx(by_function["predicted_span"], rel=0.02)
    assert by_function["predicted_span"] < report["span"]

    text = run("pyprof", "path", source, "--what-if-balanced").stdout
    assert "What if   work were shared evenly: the run would take " in text
    assert "OpenMP barrier" in text
    rows = list(csv.DictReader(io.StringIO(run("pyprof", "path", source, "--csv").stdout)))
    assert [row["name"] for row in rows] == [row["name"] for row in report["regions"]]
    assert "did you mean planted?" in error_line("pyprof", "path", source, "--what-if", "plantd=0.5")
    assert "NAME=FACTOR" in error_line("pyprof", "path", source, "--what-if", "planted=-1", status=2)


@pytest.mark.parametrize(("scene", "kind"), [full("tasks", "openmp_tasks"), ("joins", "join")])
def test_the_path_follows_tasks_and_threads(threads, tmp_path, scene, kind):
    report = path_of(measure(tmp_path, threads, scene))
    assert max(report["waits"], key=report["waits"].get) == kind
    assert most(report, "rating") == "planted"
    assert "bulk" in shares(report, "critical_path")


@pytest.mark.full
def test_sleep_is_not_charged_to_the_samples_around_it(threads, tmp_path):
    report = path_of(measure(tmp_path, threads, "sleep", options=["-t"]))
    assert shares(report, "critical_path_time")["<off-cpu>"] > 0.28
    assert "-e REALTIME" in report["warnings"][0]
    (tmp_path / "again").mkdir()
    assert shares(path_of(measure(tmp_path / "again", threads, "sleep")), "critical_path_time")["doze"] > 0.28


@pytest.mark.full
def test_a_pool_of_processes_is_waited_for_and_not_its_helper_threads(tmp_path):
    script = "import multiprocessing as m\nwith m.get_context('fork').Pool(1) as pool: pool.apply(sum, [range(10**8)])"
    report = path_of(measure(tmp_path, sys.executable, "-c", script, options=["-t"]))
    assert report["wait_sites"][0]["kind"] == "join"
    assert "thread" not in report["wait_sites"][0]["cause"]


@pytest.mark.full
@pytest.mark.parametrize("scene", ["after_barrier", "on_new_thread"])
def test_blame_reaches_back_past_what_only_the_threads_of_a_rank_did_together(mpi, tmp_path, scene):
    mpi.measure(tmp_path, mpi.build("../causes/hybrid.c", "-fopenmp"), scene, ranks=2, options=TRACE)
    report = path_of(tmp_path / "m")
    assert most(report, "blame") == "planted"
    assert report["warnings"] == []


@pytest.mark.full
def test_the_script_around_a_job_is_no_sign_of_wrong_clocks(mpi, tmp_path):
    job = shlex.join(map(str, [*mpi.launcher(2), mpi.build(DELAYS), "barrier"]))
    run("pyrun", *TRACE, "-o", "m", "sh", "-c", f"{job}; {job}", cwd=tmp_path, env=mpi.environment())
    report = path_of(tmp_path / "m")
    assert report["warnings"] == []
    assert {row["name"].rpartition(" pid ")[0] for row in report["lanes"][:2]} == {"rank 0"}
    assert all(row["critical_path"] > 0.05 for row in report["lanes"][:2])


@pytest.mark.full
def test_the_command_for_a_trace_has_the_launcher_where_it_was(mpi, tmp_path):
    program = mpi.build(DELAYS)
    mpi.alone(tmp_path, BIN / "pyrun", "-o", "inside", program, "none", ranks=2)
    assert f"`mpiexec -n 2 pyrun -t {program} none` in " in error_line("pyprof", "path", tmp_path / "inside")
    mpi.measure(tmp_path, program, "none", ranks=2, options=["--ranks", "1"])
    assert re.search(r"`pyrun -t \S*mpiexec", error_line("pyprof", "path", tmp_path / "m"))


def test_a_run_without_a_trace_gets_the_command(tmp_path):
    source = measure(tmp_path, "sh", "-c", "exit 0", options=["-e", "REALTIME@2000", "--duration", "10m"])
    assert "`pyrun -t -e REALTIME@2000 --duration 600 sh -c 'exit 0'`" in error_line("pyprof", "path", source)
