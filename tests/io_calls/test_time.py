"""Where the time of I/O goes, and when it becomes a finding."""

import pytest

from findings.checks import FULL, findings, shown_by
from support.commands import error_line, folded, pyprof_json, run
from support.profiles import seconds_under
from support.tools import build


def test_a_wait_has_one_row_with_realtime(measure):
    source = measure("waits", "-e", "REALTIME")
    (site,) = (site for site in pyprof_json("io", source, "--table", "sites") if site["name"] == "read")
    assert (site["caller"], site["read"], site["calls"]) == ("waits", 5, 1)
    assert site["bandwidth"] == pytest.approx(5 / site["time"])
    paths = folded(source, "--metric", "REALTIME")
    assert seconds_under(paths, "waits", "read") == pytest.approx(site["time"], abs=0.1)
    assert not seconds_under(paths, "read", "read")


def test_tiny_writes_are_found(measure):
    source = measure("tiny")
    finding = findings(source)["tiny_io"]
    assert finding["function"] == "tiny"
    assert "200,000 writes of 8 B on average" in finding["text"]
    assert "writes of 8 B to <16 B" in shown_by(finding)
    assert seconds_under(folded(source), "tiny", "write") > 0


@FULL
def test_a_flush_after_each_record_is_found(measure):
    finding = findings(measure("flushed"))["tiny_io"]
    assert finding["function"] == "flushed"
    assert "200,000 flushes of 8 B on average" in finding["text"]


def test_buffered_calls_are_no_finding_and_keep_their_samples(measure):
    source = measure("formats")
    assert "tiny_io" not in findings(source)
    paths = folded(source)
    inside = sum(value for path, value in paths.items() if "formats" in path[:-1]) / 1e6
    assert seconds_under(paths, "formats", "fprintf") > 0.8 * inside > 0


@FULL
def test_large_reads_are_no_finding(measure):
    assert "tiny_io" not in findings(measure("large"))


def test_a_run_without_io_says_how_to_get_it(tmp_path):
    run("pyrun", "-o", tmp_path / "m", "true")
    assert "pyrun -e IO" in error_line("pyprof", "io", tmp_path / "m")


@FULL
def test_a_library_without_lines_gives_way_to_its_caller(tmp_path):
    (tmp_path / "save.c").write_text('#include <unistd.h>\nint save(void) { return write(1, "saved", 5) != 5; }')
    (tmp_path / "app.c").write_text("int save(void);\nint main(void) {\n return 2 * save();\n}")
    library = build(tmp_path / "libsave.so", tmp_path / "save.c", flags=["-shared", "-fPIC"])
    run("pyrun", "-e", "IO", "-o", tmp_path / "m", build(tmp_path / "app", tmp_path / "app.c", library))
    (site,) = pyprof_json("io", tmp_path / "m", "--table", "sites")
    assert [site[key] for key in ("name", "caller", "line", "written", "path")] == ["write", "main", 3, 5, "<pipe>"]
