"""The `gpu=` events on pyrun's command line."""

import json

import pytest

from support.commands import BIN, error_line, pyprof_json, run


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-e", "gpu=nvida"], "did you mean gpu=nvidia?"),
        (["-e", "gpu"], "gpu=opencl"),
        (["-e", "GPU=intel"], "gpu=opencl"),
        (["-e", "gpu=nvidia,pcs"], "did you mean gpu=nvidia,pc?"),
        (["-e", "gpu=amd,pc"], "only NVIDIA's"),
        (["-e", "gpu=opencl@100"], "takes no rate"),
        *(
            (["-e", f"gpu=nvidia,pc@{period}"], "@5 to @31")
            for period in ("4", "33", "1000", "", "f200", "²", "9" * 5000)
        ),
        (["-e", "gpu=nvidia,pc@8", "-e", "gpu=nvidia,pc@9"], "named twice"),
        (["-e", "gpu=nvidia", "--cupti", "/absent"], "no libcupti at '/absent'"),
        (["--cupti", "/"], "add -e gpu=nvidia"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_is_named_before_the_program_starts(tmp_path, arguments, words):
    assert words in error_line("pyrun", *arguments, "-o", tmp_path / "m", "true", status=125)
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize("period", ["12", "4096"])
def test_spellings_of_one_request_are_merged(tmp_path, period):
    run("pyrun", "-e", "gpu=cuda", "-e", f"gpu=nvidia,pc@{period}", "-e", "gpu=hip", "-o", tmp_path / "m", "true")
    events = json.loads((tmp_path / "m/measurement.json").read_text())["events"]
    assert [(event["name"], event["period"]) for event in events] == [
        ("CPUTIME", 5000),
        ("gpu=nvidia,pc", 4096),
        ("gpu=amd", 0),
    ]


@pytest.mark.parametrize(
    "event", ["gpu=nvidia", *(pytest.param(f"gpu={other}", marks=pytest.mark.full) for other in ("amd", "opencl"))]
)
def test_a_run_without_gpu_work_says_why(tmp_path, event):
    listed = next(line for line in run("pyrun", "-L").stdout.splitlines() if line.startswith(f"{event} "))
    result = run("pyrun", "-e", event, "-o", tmp_path / "m", "sh", "-c", "echo ran; exit 3", status=3)
    assert result.stdout == "ran\n"
    (warning,) = (text for text in pyprof_json(tmp_path / "m")["warnings"] if text.startswith(event))
    reason = warning.partition(": ")[2]
    assert ("unavailable" in listed) == (reason in listed) == (reason in result.stderr)
    assert warning in run("pyprof", "gpu", tmp_path / "m").stderr


def test_an_inner_pyrun_measures_only_what_it_asks_for(driver, tmp_path):
    inner = [BIN / "pyrun", "-o", tmp_path / "inner", driver]
    run("pyrun", "-e", "gpu=nvidia", "-o", tmp_path / "outer", *inner, input="", status=2)
