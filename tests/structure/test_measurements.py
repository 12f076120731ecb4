"""pystruct on a measurement: what it stores, when it works again, and binaries that changed after the run."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from hpcscope.errors import HpcscopeError
from hpcscope.runtime.measurement import open_measurement
from hpcscope.runtime.reader import sampled_addresses
from hpcscope.structure import modules, store
from hpcscope.structure.modules import structures_for
from support.commands import error_line, lose_kept_programs, run

from .binaries import code_of, compiled, symbols, tool


@dataclass
class Measured:
    binary: Path
    folder: Path

    def __post_init__(self):
        run("pyrun", "-o", self.folder, self.binary)
        self.measurement = open_measurement(self.folder)
        (process,) = self.measurement.process_files()
        self.sampled = sampled_addresses(process)
        (self.module,) = (module for module in self.sampled if module.name == self.binary.name)
        self.stored = self.folder / "structure" / f"{self.module.identity}.pystruct"

    def structure(self, addresses=None, module=None, given=()):
        wanted = self.sampled[self.module] if addresses is None else np.array(addresses, np.uint64)
        module = module or self.module
        return structures_for(self.measurement, {module: wanted}, None, given)[module.identity]


def measure(folder, flags="-O2 -g -Wl,--build-id"):
    return Measured(compiled(folder / "my äpp", "clock.c", flags=flags), folder / "m é\udcff")


@pytest.fixture
def measured(tmp_path):
    return measure(tmp_path)


def last_line(*arguments):
    result = run("pystruct", *arguments)
    assert result.stderr == ""
    return result.stdout.splitlines()[-1]


def test_every_sampled_module_is_stored_and_then_reused(measured):
    count = len(measured.sampled)
    assert f"{count} analysed, 0 up to date" in last_line(measured.folder)
    assert len(list(measured.stored.parent.iterdir())) == count
    assert "watch_clock" in store.load(measured.stored)[1].names
    assert f"0 analysed, {count} up to date" in last_line(measured.folder, "-j", 2)
    assert f"{count} analysed" in last_line(measured.folder, "--nocache", "--no-loops")


def test_the_vdso_is_read_from_its_recorded_image(measured):
    (vdso,) = (module for module in measured.sampled if module.image)
    structure = measured.structure(range(len(vdso.image)), vdso)
    assert any("clock_gettime" in name for name in structure.names)


def test_only_all_analyses_what_was_not_sampled(measured):
    everywhere = np.array(code_of(measured.binary), np.uint64)
    last_line(measured.folder)
    assert not store.load(measured.stored)[1].covers(everywhere)
    last_line(measured.folder, "--all")
    assert "clock@plt" in store.load(measured.stored)[1].names
    assert "0 analysed" in last_line(measured.folder)


def test_new_addresses_are_added_to_the_stored_ones(measured):
    table = symbols(measured.binary)
    assert measured.structure([table["main"].start]).names == ["main"]
    measured.structure([table["watch_clock"].start])
    assert set(store.load(measured.stored)[1].names) == {"main", "watch_clock"}


def test_a_damaged_result_is_redone_and_a_newer_one_is_named(measured):
    last_line(measured.folder)
    intact = measured.stored.read_bytes()
    measured.stored.write_bytes(intact[:-9])
    assert "1 analysed" in last_line(measured.folder)
    assert measured.stored.read_bytes() == intact
    measured.stored.write_bytes(store.PREAMBLE.pack(store.MAGIC, 99))
    assert "format version 99" in error_line("pystruct", measured.folder)


def rebuild(binary):
    compiled(binary, "inlining.c")


def truncate(binary):
    os.truncate(binary, 3000)


@pytest.mark.parametrize(
    ("flags", "change", "cause"),
    [
        ("-Wl,--build-id", rebuild, "has been rebuilt"),
        ("-Wl,--build-id=none", rebuild, "has been rebuilt"),
        ("-Wl,--build-id=none", lambda binary: os.utime(binary, (1, 1)), "has been rebuilt"),
        ("", os.unlink, "has been deleted"),
        ("", truncate, "is damaged"),
    ],
)
def test_a_changed_binary_is_named_and_the_others_go_on(tmp_path, flags, change, cause):
    measured = measure(tmp_path, f"-O2 -g {flags}")
    change(measured.binary)
    lose_kept_programs()
    result = run("pystruct", measured.folder)
    (line,) = result.stderr.splitlines()
    assert f"{measured.binary} {cause}" in line and "measure again" in line
    assert f"{len(measured.sampled) - 1} analysed" in result.stdout
    assert not measured.stored.exists()
    structure = measured.structure()
    assert structure.names == [] and (structure.locate(measured.sampled[measured.module]).scope == -1).all()


@pytest.mark.parametrize("flags", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_program_rebuilt_in_place_is_named_from_the_kept_copy(tmp_path, flags):
    measured = measure(tmp_path, f"-O2 -g {flags}")
    rebuild(measured.binary)
    (line,) = run("pystruct", measured.folder).stderr.splitlines()
    assert f"{measured.binary} has been rebuilt" in line and "copy of the measured build" in line
    assert "watch_clock" in measured.structure().names
    lose_kept_programs()
    assert "watch_clock" in measured.structure().names


def test_results_stored_before_a_rebuild_stay_in_use(measured):
    last_line(measured.folder)
    rebuild(measured.binary)
    lose_kept_programs()
    assert "0 analysed" in last_line(measured.folder)
    beyond = measured.structure([1])
    assert "watch_clock" in beyond.names and "has been rebuilt" in beyond.warning


def test_any_copy_of_a_module_will_do(measured):
    addresses = measured.sampled[measured.module]
    wanted = {replace(measured.module, path="/gone/app"): addresses, measured.module: addresses}
    (structure,) = structures_for(measured.measurement, wanted, None).values()
    assert "watch_clock" in structure.names


def test_a_debug_file_that_appears_later_is_used(measured, tmp_path, monkeypatch):
    build_id = measured.module.build_id
    unstripped = shutil.copy(measured.binary, tmp_path / "unstripped")
    tool("strip", measured.binary)
    assert not measured.structure().has_lines
    (tmp_path / ".build-id" / build_id[:2]).mkdir(parents=True)
    os.rename(unstripped, tmp_path / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug")
    monkeypatch.setenv("HPCSCOPE_DEBUG_PATH", str(tmp_path))
    assert "watch_clock" in measured.structure().names


def test_results_that_cannot_be_stored_are_still_returned(measured):
    measured.stored.parent.touch()  # unlike a mode, this stops root too
    assert "watch_clock" in measured.structure().names
    assert "cannot store results" in error_line("pystruct", measured.folder)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_given_structure_file_stands_in_for_its_binary(tmp_path, app, build_id):
    measured = measure(tmp_path, f"-O2 -g -Wl,--build-id={build_id}")
    run("pystruct", measured.binary, "-o", tmp_path / "right")
    run("pystruct", app, "-o", tmp_path / "wrong")
    measured.binary.unlink()
    assert "watch_clock" in measured.structure(given=[tmp_path / "right"]).names
    with pytest.raises(HpcscopeError, match="matches no module"):
        measured.structure(given=[tmp_path / "wrong"])
    with pytest.raises(HpcscopeError, match="is not a structure file"):
        measured.structure(given=[app])


def test_loops_are_added_to_results_that_lack_them(measured):
    last_line(measured.folder, "--no-loops")
    assert not store.load(measured.stored)[1].has_loops
    assert measured.structure().has_loops
    assert "0 analysed" in last_line(measured.folder, "--no-loops")


def test_the_cache_replaces_lost_results(measured):
    last_line(measured.folder)
    measured.stored.unlink()
    assert "1 analysed (1 from the cache)" in last_line(measured.folder)


def test_an_unstripped_twin_that_is_put_in_place_is_used(measured, tmp_path):
    unstripped = shutil.copy(measured.binary, tmp_path / "unstripped")
    tool("strip", measured.binary)
    assert not measured.structure().has_lines
    earlier = measured.binary.stat().st_ctime_ns
    os.utime(measured.stored, ns=(earlier, earlier))  # file times are too coarse to order two quick steps
    while measured.binary.stat().st_ctime_ns == earlier:
        shutil.copy(unstripped, measured.binary)
    assert measured.structure().has_lines


def test_workers_are_sized_by_the_files_of_modules_with_build_ids(measured, monkeypatch):
    estimates = []
    monkeypatch.setattr(modules, "worker_count", lambda *facts: estimates.append(facts) or 1)
    measured.structure()
    ((_, _, seconds, memory),) = estimates
    assert seconds > 0 and memory > measured.binary.stat().st_size


def test_workers_give_the_same_results(measured, monkeypatch, cache):
    def analysed(jobs):
        shutil.rmtree(measured.stored.parent, ignore_errors=True)
        shutil.rmtree(cache)
        structures_for(measured.measurement, measured.sampled, jobs)
        return {path.name: path.read_bytes() for path in measured.stored.parent.iterdir()}

    monkeypatch.setattr("hpcscope.workers.SECONDS_WORTH_A_WORKER", 1e-9)
    assert analysed(2) == analysed(1)
