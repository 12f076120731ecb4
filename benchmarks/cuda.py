"""What the shim itself costs under gpu=nvidia, against the stand-ins for NVIDIA's libraries."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from footprint import report

from gpu import cuda_standin
from gpu.cuda_machines import HEAVY, StandIn, cubin
from support.commands import pyprof_json

HERE = Path(__file__).resolve().parent
ROUNDS, LAUNCHES, MANY_LAUNCHES = 7, 1_000_000, 10_000_000


def main(gpu):
    print("  These are not GPU figures: no GPU, driver or real CUPTI takes part, and their costs come on top.")
    program = cuda_standin.c_program(HERE / "cuda_launches.c", "-O2", "-lcudart", f"-L{cuda_standin.libraries()}")
    cupti = cuda_standin.cupti()
    linking = cupti, f"-Wl,-rpath={cupti.parent}", "-shared", "-fPIC"
    idle_tool = cuda_standin.compiled("idle.so", HERE / "cuda_idle_tool.c", *linking)

    def with_idle_tool():
        environment = gpu.environment(KERNEL_NS=50) | {"CUDA_INJECTION64_PATH": str(idle_tool)}
        output = subprocess.check_output([program, cubin(), HEAVY, str(LAUNCHES)], env=environment)
        return float(output.split()[0])

    def measured(launches, *options):
        result = gpu.measure(program, cubin(), HEAVY, launches, options=[*gpu.cupti(), *options], KERNEL_NS=50)
        return [float(figure) for figure in result.stdout.split()]

    for options in (), ("-t",):
        name = " ".join(["gpu=nvidia", *options])
        added = statistics.median(measured(LAUNCHES, *options)[0] - with_idle_tool() for _ in range(ROUNDS))
        report(f"{name}: a launch at depth 32 and its record, all threads", added / 1000, "us", 1)
        _, early, late = measured(MANY_LAUNCHES, *options)
        report(f"{name}: peak resident memory after 2 million launches", early / 1024, "MB")
        report(f"{name}: and after 10 million", late / 1024, "MB")

    measured(LAUNCHES, "-t")
    recorded = sum(path.stat().st_size for path in (gpu.measurement / "processes").iterdir())
    assert pyprof_json(gpu.measurement)["metrics"]["GKER:COUNT"] == LAUNCHES
    report("a traced operation, with its call", recorded / LAUNCHES, "B", 48)
    starts = (measured(5) and int(gpu.logged("injection_ns")[0]) for _ in range(ROUNDS))
    report("attaching, with loading libcupti and naming every call", statistics.median(starts) / 1e6, "ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(StandIn(Path(folder)))
