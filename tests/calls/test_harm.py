"""The programs that profilers tend to break, built with -finstrument-functions."""

import pytest

from harm.corpus import CASES, build_case, run_apart
from support.commands import BIN

INSTRUMENTABLE = [name for name, source in CASES.items() if source.suffix != ".sh"]


@pytest.mark.full
@pytest.mark.parametrize("name", INSTRUMENTABLE)
def test_it_behaves_as_it_does_alone(name, tmp_path):
    program = build_case(name, tmp_path, flags=["-finstrument-functions"])
    command = [BIN / "pyrun", "-q", "-e", "CALLS", "-t", "--max-size", "100M", "-o", tmp_path / "m", program]
    assert run_apart(command, tmp_path / "measured") == run_apart([program], tmp_path / "alone")
