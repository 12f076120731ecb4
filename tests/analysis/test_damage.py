"""Damaged measurement files, through every verb. pyprof runs in this process, since the cases are many."""

import json
import shutil
import sys
import tracemalloc

import numpy as np
import pytest

from hpcscope.analysis.cli import main
from hpcscope.runtime import records
from hpcscope.runtime.measurement import open_measurement
from hpcscope.runtime.model import Unreadable
from hpcscope.runtime.reader import read_process
from support.commands import error_line

from .conftest import measure

pytestmark = pytest.mark.filterwarnings("error")

VERBS = [["summary"], ["top", "--by", "line"], ["tree"], ["callers"], ["source"], ["where"]]
EXPORT = ["export", "--format", "folded"]
METRICS = [[], ["--metric", "REALTIME"], ["--metric", "REALTIME:OFF_CPU"]]
AFTER_VERSION = 12  # bytes; a damaged version is refused as too new
LARGEST_HEAP = 100 << 20


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return measure(tmp_path_factory.mktemp("recorded"), "-e", "CPUTIME", "-e", "REALTIME").directory


@pytest.fixture
def pyprof(capsys, monkeypatch):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["pyprof", *map(str, arguments)])
        return main(), *capsys.readouterr()

    return call


def damage(original, seed):
    """Most of a file is padding, so the damage goes near bytes that are in use."""
    chooser = np.random.default_rng(seed)
    data = np.frombuffer(original, np.uint8).copy()
    if seed % 2:
        data[records.FILE_HEADER.fields["ending"][1]] = records.constant("ENDING_NONE")  # as after a kill
    used = np.flatnonzero(data)
    used = used[used >= AFTER_VERSION]
    for start in chooser.choice(used, chooser.choice([1, 5, 30])) + chooser.integers(0, 8):
        stretch = data[start : start + chooser.choice([1, 1, 4, 8, 100])]
        stretch[:] = chooser.choice([0, 255, 1]) if chooser.random() < 0.5 else chooser.integers(0, 256, len(stretch))
    return data[: chooser.choice(used) if chooser.random() < 0.2 else None].tobytes()


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def check_every_verb(pyprof, directory, seed, must_name):
    forms = [[], ["--json"], ["--csv"]]
    commands = [[*verb, *forms[(seed + turn) % 3]] for turn, verb in enumerate(VERBS)]
    for command in [*commands, EXPORT]:
        status, output, errors = pyprof(*command, directory, *METRICS[seed // 3 % 3])
        assert status == 0 or "this run has no metric" in errors, (seed, errors)
        assert must_name in output + errors, (seed, command)
        assert output.replace("\n", "").isprintable(), (seed, command)
        if status == 0 and "--json" in command:
            json.loads(output, parse_constant=refuse)


@pytest.mark.parametrize("seeds", [range(45), pytest.param(range(45, 600), marks=pytest.mark.full)], ids=str)
def test_a_damaged_file_is_named_by_every_verb(recorded, tmp_path, pyprof, seeds):
    directory = shutil.copytree(recorded, tmp_path / "m")
    (file,) = open_measurement(directory).process_files()
    original = file.read_bytes()
    noticed = 0
    for seed in seeds:
        file.write_bytes(damage(original, seed))
        shutil.rmtree(directory / "database", ignore_errors=True)
        process = read_process(file)
        is_noticed = isinstance(process, Unreadable) or any(file.name in warning for warning in process.warnings)
        noticed += is_noticed
        check_every_verb(pyprof, directory, seed, file.name if is_noticed else "")
    assert noticed > len(seeds) // 4


def test_many_damaged_files_take_little_memory(recorded, tmp_path, pyprof):
    directory = shutil.copytree(recorded, tmp_path / "m")
    (file,) = open_measurement(directory).process_files()
    for seed in range(150):
        file.with_name(f"damaged-{seed}{file.suffix}").write_bytes(damage(file.read_bytes(), 1000 + seed))
    tracemalloc.start()
    try:
        check_every_verb(pyprof, directory, 3, "damaged-")
        assert tracemalloc.get_traced_memory()[1] < LARGEST_HEAP
    finally:
        tracemalloc.stop()
    assert "churn" in pyprof("top", directory)[1]


def test_what_damage_took_is_blamed_on_the_file(measurements):
    (file,) = open_measurement(measurements).process_files()
    file.write_bytes(file.read_bytes()[:300])
    for arguments in (["top", "--metric", "CPUTIME"], ["callers", "heavy"], ["where", "--thread", "1"]):
        assert f"{file} is cut short" in error_line("pyprof", *arguments, measurements)
