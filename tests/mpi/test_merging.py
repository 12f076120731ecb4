"""pyprof under mpirun, or with workers, gives the database that one process does."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.commands import BIN, pyprof_json, run
from support.generated import generate_job
from support.lammps import LOCAL_MPI
from support.tools import ROOT, missing, need


def under_mpirun(ranks, *arguments, **environment):
    command = [need("mpirun.openmpi"), "--oversubscribe", "-n", str(ranks), BIN / "pyprof", *arguments]
    environment = os.environ | LOCAL_MPI | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False, timeout=200)


def tables(database):
    return {path.name: path.read_bytes() for path in database.glob("*.parquet")}


@pytest.fixture
def job(tmp_path):
    """Generated ranks, a process with GPU work, and a file that is no use."""
    folder = generate_job(tmp_path / "m", 11, 300)
    for part in ("processes", "gpubins"):
        shutil.copytree(ROOT / "tests/gpu/measurement-v1" / part, folder / part, dirs_exist_ok=True)
    (folder / "processes/node0-77-0.hpcs").write_bytes(b"nothing")
    return folder


@pytest.mark.full
def test_ranks_build_the_same_database(job, tmp_path):
    if not any(Path(BIN.parent).glob("lib/*/site-packages/mpi4py")):
        missing("mpi4py")
    alone = run("pyprof", "top", "--json", job, "-o", tmp_path / "alone")
    for _ in ("builds it", "finds it"):
        together = under_mpirun(3, "top", "--json", job, "-o", tmp_path / "together")
        assert (together.returncode, together.stdout, together.stderr) == (0, alone.stdout, alone.stderr)
    assert tables(tmp_path / "together") == tables(tmp_path / "alone")

    failed = under_mpirun(2, tmp_path / "absent")
    assert failed.returncode == 1
    assert failed.stderr.count("does not exist") == 1


@pytest.mark.full
@pytest.mark.parametrize("rank", ["0", "1"])
def test_a_rank_that_meets_a_bug_does_not_hang_the_others(job, tmp_path, rank):
    (tmp_path / "sitecustomize.py").write_text(
        f"import os, tempfile\nif os.environ['OMPI_COMM_WORLD_RANK'] == '{rank}': tempfile.NamedTemporaryFile = None"
    )
    result = under_mpirun(2, job, PYTHONPATH=str(tmp_path))
    assert result.returncode == 1
    assert "not callable" in result.stderr


def test_without_mpi4py_one_rank_does_it_all(job, tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise ImportError")
    result = under_mpirun(2, job, "--json", PYTHONPATH=str(tmp_path))
    assert (result.returncode, result.stdout.count('"ranks": 11')) == (0, 1)
    assert result.stderr.count("pip install mpi4py") == 1


@pytest.mark.full
def test_workers_build_the_same_database(tmp_path):
    job = generate_job(tmp_path / "m", 120, 5000)
    for jobs in ("1", "2"):
        assert pyprof_json(job, "-j", jobs, "-o", tmp_path / jobs)["ranks"] == 120
    assert tables(tmp_path / "1") == tables(tmp_path / "2")
