"""Open MPI's and MPICH's real launchers, with pyrun inside and outside."""

import os
from pathlib import Path

import pytest

from launchers.jobs import PYRUN, directories, job, measured, messages, processes, script, warnings, whole_job
from support.tools import build, need

pytestmark = pytest.mark.full

OPTIONS = {"openmpi": ["--oversubscribe"], "mpich": ["-launcher", "fork", "-hosts", "127.0.0.1"]}
DEFAULT = "hpcscope-app-measurements"


@pytest.fixture(params=OPTIONS)
def mpi(request):
    return request.param


@pytest.fixture
def mpirun(mpi):
    return [need(f"mpirun.{mpi}"), *OPTIONS[mpi]]


@pytest.fixture(params=["inside", "outside"])
def launch(request, mpirun):
    def command(ranks, *options):
        launcher, pyrun = [*mpirun, "-n", ranks], [PYRUN, *options]
        return [*launcher, *pyrun] if request.param == "inside" else [*pyrun, *launcher]

    return command


def mpi_app(mpi):
    flags = ["-O2", "-g", "-pthread", "-DWITH_MPI"]
    return build(Path("app").absolute(), "launchers/rank.c", compiler=f"mpicc.{mpi}", flags=flags)


def test_each_launch_gets_one_directory_with_only_its_ranks(launch, mpi):
    app = mpi_app(mpi)
    for name, size in (DEFAULT, 3), (f"{DEFAULT}-2", 3):
        result = job(*launch(size), app)
        assert result.stdout == "done\n" * size
        assert messages(result.stderr) == [f"pyrun: recording into {name}; give that to pyprof"]
        assert measured(name) == whole_job(size)
    assert directories() == [DEFAULT, f"{DEFAULT}-2"]


def test_a_second_launch_is_refused_once(launch, app):
    job(*launch(2, "-o", "m"), app)
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    result = job(*launch(2, "-o", "m"), app, succeeds=False)
    (message,) = messages(result.stderr)
    assert "another run" in message
    assert "done" not in result.stdout
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(("option", "chosen"), [("--ranks=3,1", [1, 3]), ("-f0.5", [0, 2])])
def test_a_subset(launch, app, option, chosen):
    result = job(*launch(4, option, "-o", "m"), script("wrapper", f"{app}; true"))
    assert result.stdout == "done\n" * 4
    assert measured("m") == [(program, rank, 4) for program in ("app", "sh") for rank in chosen]


def test_launches_at_the_same_time_stay_apart(mpirun, app):
    # Neither is whole until the other has started.
    late = script("late", f'[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" = $1 ] && sleep 1; exec {PYRUN} {app} $1')
    start = " ".join([*mpirun, "-n", "2", str(late)])
    job(script("both", f"TMPDIR=$(mktemp -dp .) {start} 0 & TMPDIR=$(mktemp -dp .) {start} 1; wait $!"))
    for name in DEFAULT, f"{DEFAULT}-2":
        assert measured(name) == whole_job(2)
        assert len({tuple(process.commands[-1]) for process in processes(name)}) == 1


def test_a_rank_that_runs_pyrun_twice(mpirun, app):
    job(*mpirun, "-n", 2, script("twice", f"{PYRUN} {app} 1; {PYRUN} {app} 2"))
    for name, argument in (DEFAULT, "1"), (f"{DEFAULT}-2", "2"):
        assert [process.commands for process in processes(name)] == [[[str(app), argument]]] * 2


def test_the_innermost_launcher_counts(app):
    hydra = [need("mpirun.mpich"), *OPTIONS["mpich"], "-n"]
    # Hydra fails if its input is closed just as its ranks end.
    open_mpi = [need("mpirun.openmpi"), *OPTIONS["openmpi"], "--stdin", "none", "-n"]
    job(*open_mpi, 1, *hydra, 3, PYRUN, "-o", "inside", app)
    job(*open_mpi, 1, PYRUN, "-o", "between", *hydra, 3, app)
    job(PYRUN, "-o", "outside", *open_mpi, 1, *hydra, 3, app)
    job(*hydra, 1, *open_mpi, 3, PYRUN, "-o", "reversed", app)
    for name in "inside", "between", "outside", "reversed":
        assert measured(name) == whole_job(3)


def test_a_launcher_with_an_unknown_name_inside_a_known_one(mpirun, app):
    agent = script("agent", 'for rank in 0 1; do RANK=$rank WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none "$@"; done')
    job(*mpirun, "-n", 1, agent, PYRUN, "-o", "inside", app)
    job(PYRUN, "-o", "outside", *mpirun, "-n", 1, agent, app)
    assert measured("inside") == whole_job(2)
    assert measured("outside") == [*whole_job(2), ("sh", 0, 1)]


def test_several_programs_share_the_default_directory(app):
    job(need("mpirun.openmpi"), "--oversubscribe", "-n", 1, PYRUN, app, ":", "-n", 1, PYRUN, "true")
    assert measured("hpcscope-mpmd-measurements") == [("app", 0, 2), ("true", 1, 2)]


def test_a_script_is_measured_and_its_launcher_is_not(mpirun, app):
    Path("scratch").mkdir()
    job(PYRUN, "-o", "m", "--scratch", "scratch", script("job", f"{' '.join(mpirun)} -n 2 {app}; true"))
    assert measured("m") == [*whole_job(2), ("sh", None, None)]
    assert not any(Path("scratch").iterdir())
    assert not warnings("m", "process")


def test_work_before_becoming_a_launcher_is_kept(mpirun, app):
    driver = "import os, sys, time\nwhile time.process_time() < 0.6: pass\nos.execv(sys.argv[1], sys.argv[1:])"
    job(PYRUN, "-o", "m", PYRUN.with_name("python"), "-c", driver, *mpirun, "-n", 1, app)
    assert measured("m") == [*whole_job(1), ("python", None, None)]
    assert not warnings("m", "process")


def test_a_singletons_daemon_is_not_measured():
    job(PYRUN, "-o", "m", mpi_app("openmpi"))
    assert [program for program, *_ in measured("m")] == ["app"]


@pytest.fixture
def remote_shell():
    """Like ssh, it takes a host and a command, and keeps nothing of the environment."""
    text = f'while [ "${{1#-}}" != "$1" ]; do shift; done; shift; touch {Path.cwd()}/went-remote; cd /\n'
    return script("remote-shell", text + f'exec env -i PATH="{os.defpath}" HOME="$HOME" sh -c "$*"')


def open_mpi_on_two_hosts(remote_shell):
    return [need("mpirun.openmpi"), "--mca", "plm_rsh_agent", remote_shell, "--host", "127.0.0.1,127.0.0.2", "-n", 2]


def test_settings_reach_remote_ranks(mpi, app, remote_shell):
    hydra = [need("mpirun.mpich"), "-launcher", "ssh", "-launcher-exec", remote_shell, "-iface", "lo"]
    launcher = open_mpi_on_two_hosts(remote_shell) if mpi == "openmpi" else [*hydra, "-hosts", "127.0.0.1,127.0.0.2"]
    job(PYRUN, "-o", "m 1", "-t", "-e", "REALTIME", *launcher, app, 100)
    job(*launcher, PYRUN, "-o", "m2", "-t", "-e", "REALTIME", app, 100)
    assert Path("went-remote").exists()
    for name in "m 1", "m2":
        assert measured(name) == whole_job(2)
        for process in processes(name):
            assert any(process.trace())
            assert "REALTIME" in [metric.name for metric in process.metrics]


@pytest.mark.parametrize(
    ("options", "variables", "ranks"),
    [
        (["-x", "MINE"], {}, 2),
        ([], {"OMPI_MCA_mca_base_env_list": "MINE"}, 2),
        (["--mca", "mca_base_env_list", "MINE"], {}, 1),
        ([], {"HOME": "."}, 1),
    ],
)
def test_the_users_own_forwarding_still_works(remote_shell, options, variables, ranks):
    Path(".openmpi").mkdir()
    Path(".openmpi/mca-params.conf").write_text("mca_base_env_list = MINE\n")
    variables = {name: os.getcwd() if value == "." else value for name, value in variables.items()}
    command = [PYRUN, "-o", "m", *open_mpi_on_two_hosts(remote_shell), *options, "printenv", "MINE"]
    assert job(*command, MINE="yes", **variables).stdout == "yes\nyes\n"
    assert len(measured("m")) == ranks
    assert len(warnings("m", "rank 1 of 2 left no data")) == 2 - ranks
