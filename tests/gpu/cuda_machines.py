"""Machines that run CUDA programs under pyrun: one with NVIDIA's libraries and a GPU, and one with the stand-ins."""

import functools
import os
import re
import shutil
import subprocess

from structure.gpu_binaries import nvdisasm_chains

from gpu import cuda_standin
from gpu.cuda_standin import SOURCES, nvcc
from support.commands import folded, run

OPTIMISED = ("-O2", "-g", "-lineinfo")
HEAVY = "_Z5heavyPfi"


def line_of(remark):
    lines = (SOURCES / "cuda_work.cu").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {remark}"))


def cubin():
    return nvcc("work.cubin", "-cubin", "-arch=sm_90", *OPTIMISED, SOURCES / "cuda_work.cu")


@functools.cache
def offsets_at(remark):
    """Of the instructions that nvdisasm puts on a line, from the start of the kernel `heavy`."""
    places = {address: chain[0] for address, chain in nvdisasm_chains(cubin()).items() if HEAVY in address}
    line = str(SOURCES / "cuda_work.cu"), line_of(remark)
    return [int(address.split("+")[1], 16) for address, place in places.items() if place == line]


def from_main(measurement, metric):
    """Call paths from `main`, or from a thread's function, and their values."""
    paths = {}
    for path, value in folded(measurement, "--metric", metric).items():
        start = next((index for index, name in enumerate(path) if name in ("main", "worker")), 0)
        assert path[start:] not in paths
        paths[path[start:]] = value
    return paths


class RealGpu:
    """Keeps the latest measurement in `folder`."""

    def __init__(self, folder):
        self.folder, self.measurement = folder, folder / "m"

    def program(self, source="cuda_work.cu", flags=OPTIMISED, cudart="static"):
        return nvcc(source.removesuffix(".cu"), *flags, "-cudart", cudart, SOURCES / source, *self.building())

    def building(self):
        return ["-arch=native"]

    def cupti(self):
        return []

    def environment(self):
        return dict(os.environ)

    def alone(self, *command):
        return subprocess.run(command, env=self.environment(), capture_output=True, text=True, check=False)

    def arguments(self, *command, event="gpu=nvidia", options=None):
        """Of pyrun, for a fresh measurement."""
        shutil.rmtree(self.measurement, ignore_errors=True)
        return ["-e", event, *(["-t", *self.cupti()] if options is None else options), "-o", self.measurement, *command]

    def measure(self, *command, event="gpu=nvidia", options=None, status=0, input=None, variables=None, **settings):
        environment = self.environment(**settings) | (variables or {})
        arguments = self.arguments(*command, event=event, options=options)
        return run("pyrun", *arguments, status=status, input=input, env=environment)


class StandIn(RealGpu):
    """`settings` are those of standin.h. A run fails if the stand-ins refused a call."""

    def program(self, source="cuda_work.cu", flags=OPTIMISED, cudart="shared"):
        return super().program(source, flags, cudart)

    def building(self):
        return ["-arch=sm_90", "-no-compress", f"-L{cuda_standin.libraries()}", "-lcuda"]

    def cupti(self):
        return ["--cupti", cuda_standin.cupti()]

    def environment(self, **settings):
        (self.folder / "log").write_text("")
        settings |= {"LOG": self.folder / "log", "SAMPLES": self.folder / "samples"}
        variables = {f"CUDA_STANDIN_{name}": str(value) for name, value in settings.items()}
        return os.environ | variables | {"LD_LIBRARY_PATH": str(cuda_standin.libraries())}

    def measure(self, *command, **options):
        result = super().measure(*command, **options)
        assert self.logged("refused") == []
        return result

    def logged(self, topic):
        return re.findall(rf"^{topic}: (.*)$", (self.folder / "log").read_text(), re.MULTILINE)

    def plan_samples(self, *rows):
        """Each launch of `heavy` gets these: an offset, a stall reason, a count, and perhaps another function."""
        lines = (f"{HEAVY} {(*other, HEAVY)[0]} {offset} {reason} {count}\n" for offset, reason, count, *other in rows)
        (self.folder / "samples").write_text("".join(lines))
