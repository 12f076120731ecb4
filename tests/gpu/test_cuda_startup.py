"""How libcupti is found, and what the user gets if it can't be used."""

import os
import shutil
import subprocess

import pytest

from gpu import cuda_standin
from gpu.cuda_machines import StandIn
from gpu.cuda_standin import SOURCES, nvcc, real
from support.commands import pyprof_json, run


@pytest.fixture
def gpu(tmp_path):
    return StandIn(tmp_path)


@pytest.mark.full
def test_the_order_of_the_search_for_libcupti(gpu, tmp_path):
    folders = {
        "loaded": "loaded",
        "named": "named",
        "installed": "cuda/extras/CUPTI/lib64",
        "loader": "loader",
        "wheel": "site/nvidia/cu13/lib",
    }
    copies = {}
    for name, folder in folders.items():
        (tmp_path / folder).mkdir(parents=True)
        copies[name] = str(shutil.copy(cuda_standin.cupti(), tmp_path / folder))
    variables = {
        "CUDA_HOME": str(tmp_path / "cuda"),
        "PYTHONPATH": str(tmp_path / "site"),
        "LD_LIBRARY_PATH": f"{cuda_standin.libraries()}:{tmp_path / 'loader'}",
    }

    def asked(*options, preload="", **settings):
        result = gpu.measure(
            gpu.program(), "kernels", options=options, variables=variables | {"LD_PRELOAD": preload}, **settings
        )
        assert "no GPU work" not in result.stderr
        return list(dict.fromkeys(gpu.logged("asked")))

    assert asked("--cupti", tmp_path / "named", preload=copies["loaded"]) == [copies["loaded"]]
    assert asked("--cupti", tmp_path / "named") == [copies["named"]]
    assert asked() == [copies["installed"]]
    # Past one that does not fit the driver, and past this machine's own, which does not fit the stand-in's.
    assert asked(UNFIT="extras") == [copies["installed"], copies["wheel"]]
    assert pyprof_json(gpu.measurement)["metrics"]["GKER:COUNT"] == 100


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"cuptiSubscribe": 39}, "another profiler holds CUPTI"),
        ({"cuptiSubscribe": 35}, "no permission"),
        pytest.param({"cuptiActivityEnable": 35}, "no permission", marks=pytest.mark.full),
        pytest.param({"cuptiSubscribe": 15}, "does not fit the driver", marks=pytest.mark.full),
        (
            {"DRIVER": 12080},
            "no libcupti for this driver (CUDA 12); name one with --cupti, or `pip install nvidia-cuda-cupti-cu12`",
        ),
        pytest.param({"VERSION": 17}, "no libcupti for this driver", marks=pytest.mark.full),
        ({"options": ["--cupti", __file__]}, "no libcupti for this driver (CUDA 13)"),
    ],
)
def test_the_program_runs_and_its_cpu_is_measured(gpu, settings, told):
    command = gpu.program(), "kernels", "mistakes", "compute"
    result = gpu.measure(*command, **settings)
    assert result.stdout == gpu.alone(*command).stdout
    assert result.stderr.count(told) == 1
    summary = pyprof_json(gpu.measurement)
    assert summary["metrics"]["CPUTIME"] > 0.09 and "GKER" not in summary["metrics"]
    (warning,) = (warning for warning in summary["warnings"] if "no GPU work" in warning)
    assert told in warning


@pytest.mark.parametrize("cudart", ["libcudart_static.a", pytest.param("libcudart.so.13", marks=pytest.mark.full)])
def test_the_real_runtime_without_a_gpu_behaves_as_alone(tmp_path, cudart):
    library = real(cudart)
    linking = "-cudart", "none", f"-L{library.parent}", f"-l:{cudart}", "-Xlinker", f"-rpath={library.parent}"
    program = nvcc("work", "-arch=sm_90", SOURCES / "cuda_work.cu", *linking)
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    alone = subprocess.run([program], env=environment, capture_output=True, text=True, check=False)
    assert alone.stdout.startswith("error")
    result = run(
        "pyrun", "-e", "gpu=nvidia,pc", "-t", "-o", tmp_path / "m", program, status=alone.returncode, env=environment
    )
    assert result.stdout == alone.stdout
    assert all(line.startswith("pyrun: ") for line in result.stderr.splitlines())
    assert any("no GPU work" in warning for warning in pyprof_json(tmp_path / "m")["warnings"])
