"""An export appears whole or not at all, and never costs the user a file."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hpcscope.analysis.formats.exporters import EXPORTERS
from hpcscope.analysis.formats.output import STDOUT, file_output, folder_output
from hpcscope.errors import HpcscopeError
from support.commands import BIN, error_line, run

CONTENTS = ("profile.*", "parts")
EVERY_FORMAT = [name if name == "folded" else pytest.param(name, marks=pytest.mark.full) for name in EXPORTERS]

HALF_WRITTEN = """
import sys, time
from pathlib import Path
from hpcscope.analysis.formats.output import file_output, folder_output
from hpcscope.command import run_command

def export():
    path = Path(sys.argv[1])
    with folder_output(path, ["profile.*"], force=True) if path.is_dir() else file_output(path, force=True) as draft:
        (draft / "profile.0" if draft.is_dir() else draft).write_text("half")
        print("writing", flush=True)
        time.sleep(60)

sys.exit(run_command("pyprof", export))
"""


@pytest.fixture(autouse=True)
def _own_signals():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


def all_in(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def earlier_folder(path):
    path.mkdir()
    (path / "profile.0").write_text("earlier")
    return path


def test_a_file_is_overwritten_only_when_forced(tmp_path):
    (path := tmp_path / "out").write_text("earlier")
    with pytest.raises(HpcscopeError, match="--force"), file_output(path, force=False):
        pytest.fail("it should be refused before the work")
    with file_output(path, force=True) as draft:
        draft.write_text("new")
        assert path.read_text() == "earlier"
    assert all_in(tmp_path) == {"out": b"new"}


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(HpcscopeError, match="--force"), file_output(tmp_path / "out", force=False) as draft:
        draft.write_text("ours")
        (tmp_path / "out").write_text("theirs")
    assert all_in(tmp_path) == {"out": b"theirs"}


def test_a_link_leads_to_the_new_file(tmp_path):
    (tmp_path / "link").symlink_to("real")
    with file_output(tmp_path / "link", force=False) as draft:
        draft.write_text("new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


def test_an_earlier_export_is_replaced_whole_and_only_when_forced(tmp_path):
    path = earlier_folder(tmp_path / "out")
    with pytest.raises(HpcscopeError, match="--force"), folder_output(path, CONTENTS, force=False):
        pytest.fail("it should be refused before the work")
    with folder_output(path, CONTENTS, force=True) as draft:
        (draft / "profile.1").write_text("new")
    assert all_in(tmp_path) == {"out": False, "out/profile.1": b"new"}


@pytest.mark.parametrize("name", ["thesis.tex", ".hidden"])
@pytest.mark.parametrize("is_late", [False, True])
def test_a_folder_with_other_files_is_never_replaced(tmp_path, name, is_late):
    path = earlier_folder(tmp_path / "out")
    if not is_late:
        (path / name).write_text("mine")
    with pytest.raises(HpcscopeError, match=name), folder_output(path, CONTENTS, force=True):
        (path / name).write_text("mine")
    assert all_in(tmp_path) == {"out": False, "out/profile.0": b"earlier", f"out/{name}": b"mine"}


def test_places_that_cannot_take_an_export(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.chdir(earlier_folder(tmp_path / "here"))
    before = all_in(tmp_path)
    for output, complaint in [
        (file_output(tmp_path, force=True), "is a directory"),
        (file_output(tmp_path / "no/out", force=True), "cannot be written"),
        (file_output(tmp_path / "file/out", force=True), "cannot be written"),
        (folder_output(tmp_path / "file", CONTENTS, force=True), "is a folder"),
        (folder_output(STDOUT, CONTENTS, force=True), "is a folder"),
        (folder_output(Path(), CONTENTS, force=True), "working directory"),
    ]:
        with pytest.raises(HpcscopeError, match=complaint), output:
            pytest.fail("it should be refused before the work")
    assert all_in(tmp_path) == before


def test_a_full_device_is_named():
    with (
        pytest.raises(HpcscopeError, match=r"/dev/full .*No space"),
        file_output(Path("/dev/full"), force=False) as draft,
    ):
        draft.write_text("new")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("name", ["file", "folder"])
def test_a_signal_leaves_things_as_they_were(tmp_path, name, number):
    (tmp_path / "file").write_text("earlier")
    earlier_folder(tmp_path / "folder")
    before = all_in(tmp_path)
    # A test that runs in the background or under nohup would pass on that it ignores the signal.
    options = {"stdout": subprocess.PIPE, "preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with subprocess.Popen([sys.executable, "-c", HALF_WRITTEN, tmp_path / name], **options) as process:
        assert process.stdout.readline() == b"writing\n"
        process.send_signal(number)
    assert process.returncode == 128 + number
    assert all_in(tmp_path) == before


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_without_room_nothing_is_left(cpu_run, tmp_path, name):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    export = "pyprof", "export", "--format", name, cpu_run / "database", "-o", "result"
    line = error_line(*export, cwd=tmp_path, preexec_fn=limit_files, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert "result could not be written" in line
    assert all_in(tmp_path) == {}


@pytest.mark.full
@pytest.mark.parametrize("name", [name for name, exporter in EXPORTERS.items() if exporter.suffix])
def test_default_names_force_and_stdout(cpu_run, tmp_path, name):
    exporter, export = EXPORTERS[name], ("export", "--format", name, cpu_run)
    assert f"wrote m{exporter.suffix}" in run("pyprof", *export, cwd=tmp_path).stderr
    assert "--force" in error_line("pyprof", *export, cwd=tmp_path)
    run("pyprof", *export, "--force", cwd=tmp_path)
    if exporter.contents:
        assert "is a folder" in error_line("pyprof", *export, "-o", "-", cwd=tmp_path)
    else:
        piped = subprocess.check_output([BIN / "pyprof", *export, "-o", "-"], cwd=tmp_path)
        assert len(piped) == pytest.approx((tmp_path / f"m{exporter.suffix}").stat().st_size, rel=0.01)
    assert os.listdir(tmp_path) == [f"m{exporter.suffix}"]


@pytest.mark.full
def test_the_source_is_never_replaced(cpu_run):
    assert "its own source" in error_line("pyprof", "export", "--format", "tau", cpu_run, "-o", cpu_run, "--force")
