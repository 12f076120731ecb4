"""Debian's HPCC, on its example input with one row of two processes."""

import re
from pathlib import Path

from support.tools import missing, need

EXAMPLE = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")


def hpcc_command(folder, order=1000):
    """Writes the input into the folder where it is to run. `order` is that of the matrix, and sizes every test."""
    program = need("hpcc")
    text = EXAMPLE.read_text() if EXAMPLE.exists() else missing("hpcc")
    text = re.sub(r"(?m)^\d+( +Ps)$", r"1\1", text)
    (folder / "hpccinf.txt").write_text(re.sub(r"(?m)^\d+( +Ns)$", rf"{order}\1", text))
    return [program]
