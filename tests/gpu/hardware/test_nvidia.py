"""The checks of test_cuda_checks.py, on a real GPU with NVIDIA's own libraries. They need nvcc, and no network."""

import functools
import importlib.util
import subprocess
import sys

import pytest

from gpu import test_cuda_checks
from gpu.cuda_machines import RealGpu

FIND_GPU = """
import ctypes, sys
cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
sys.exit(cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)) or not count.value)
"""

THROUGH_TORCH = """
import torch
values = torch.ones(1024, device="cuda")
for _ in range(50):
    values.add_(1)
assert values[0].item() == 51
"""


@functools.cache
def succeeds(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, check=False).returncode == 0


@pytest.mark.hardware
class TestNvidia(test_cuda_checks.TestChecks):
    @pytest.fixture
    def gpu(self, tmp_path):
        if not succeeds(FIND_GPU):
            pytest.skip("needs an NVIDIA GPU")
        return RealGpu(tmp_path)

    @pytest.fixture
    def sampled_gpu(self, gpu):
        return gpu

    @pytest.fixture
    def python_arguments(self, gpu):
        if not importlib.util.find_spec("torch") or not succeeds("import torch; assert torch.cuda.is_available()"):
            pytest.skip("needs PyTorch with CUDA")
        return "-c", THROUGH_TORCH

    @pytest.fixture
    def figure(self, record_property):
        return record_property
