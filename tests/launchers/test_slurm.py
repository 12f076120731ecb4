"""A real Slurm of one node, on loopback, with its own key, ports and files."""

import contextlib
import getpass
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from launchers.jobs import PYRUN, directories, job, measured, messages, script, whole_job
from support.tools import need

pytestmark = pytest.mark.full

DEFAULT = "hpcscope-app-measurements"
CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes={host} Default=YES State=UP
"""


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def wait_until(condition, log):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)


@contextlib.contextmanager
def daemon(log, *command):
    with log.open("a") as output, subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent) as process:
        try:
            yield
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()


@pytest.fixture(scope="module", autouse=True)
def _slurm():
    munged, slurmctld, slurmd, sinfo = map(need, ["munged", "slurmctld", "slurmd", "sinfo"])
    with contextlib.ExitStack() as stack:
        # A socket's path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log, key, configuration = folder / "log", folder / "munge.key", folder / "slurm.conf"
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        folder.chmod(0o755)
        host = socket.gethostname().partition(".")[0]
        configuration.write_text(
            CONFIGURATION.format(host=host, ports=free_ports(), user=getpass.getuser(), folder=folder)
        )
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(configuration))
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        stack.enter_context(daemon(log, munged, "--foreground", f"--socket={folder}/munge.socket", *files))
        wait_until((folder / "munge.socket").exists, log)
        stack.enter_context(daemon(log, slurmctld, "-D"))
        stack.enter_context(daemon(log, slurmd, "-D"))
        wait_until(lambda: subprocess.run([sinfo, "-ho%t"], capture_output=True, check=False).stdout == b"idle\n", log)
        yield


def batch(text, *options):
    job(need("sbatch"), "--wait", "-n", 4, "-o", "output", *options, script("batch", f"set -e\n{text}"))
    return Path("output").read_text()


@pytest.mark.parametrize("pmi", ["none", "pmi2"])
def test_srun_inside_and_outside(app, pmi):
    srun = [need("srun"), f"--mpi={pmi}", "-n", 3]
    assert len(messages(job(*srun, PYRUN, app).stderr)) == 1
    assert len(messages(job(PYRUN, *srun, app).stderr)) == 1
    assert [measured(name) for name in directories()] == [whole_job(3)] * 2
    assert len(messages(job(*srun, PYRUN, "-o", DEFAULT, app, succeeds=False).stderr)) == 1


def test_the_launches_of_one_allocation(app):
    lines = {
        f"{PYRUN} {app}": [("app", None, None)],
        f"{PYRUN} {app} 0": [("app", None, None)],
        f"srun {PYRUN} {app}": whole_job(4),
        f"srun {PYRUN} {app} 0": whole_job(4),
        f"{PYRUN} --ranks 2 srun {app}": [("app", 2, 4)],
        f"{need('mpirun.openmpi')} --oversubscribe -n 2 {PYRUN} {app}": whole_job(2),
        f"{PYRUN} {need('mpirun.openmpi')} --oversubscribe -n 2 {app}": whole_job(2),
        f"{need('mpirun.mpich')} -iface lo -n 3 {PYRUN} {app}": whole_job(3),
        f"{PYRUN} {need('mpirun.mpich')} -iface lo -n 3 {app}": whole_job(3),
    }
    assert len(messages(batch("\n".join(lines)))) == len(lines)
    assert [measured(name) for name in directories()] == list(lines.values())


def test_settings_reach_tasks_that_get_no_environment(app):
    batch(f"{PYRUN} -o m srun {app}", "--export=SLURM_CONF,PATH")
    assert measured("m") == whole_job(4)
