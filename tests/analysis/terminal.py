"""Runs pyprof with a pseudo-terminal as its standard output."""

import contextlib
import os
import re
import subprocess
import termios
from typing import NamedTuple

from support.commands import BIN


class Shown(NamedTuple):
    raw: str
    lines: list[str]  # without colours


def on_terminal(*arguments, columns=80, cwd=None):
    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (24, columns))
    environment = {**os.environ, "TERM": "xterm", "PYTHONIOENCODING": "utf-8", "NO_COLOR": ""}
    command = [BIN / "pyprof", *map(str, arguments)]
    with subprocess.Popen(command, stdout=writer, stderr=subprocess.PIPE, env=environment, cwd=cwd) as process:
        os.close(writer)
        output = b""
        # Linux ends a terminal's output with EIO.
        with contextlib.suppress(OSError):
            while piece := os.read(reader, 1 << 16):
                output += piece
        os.close(reader)
        errors = process.stderr.read()
    assert process.returncode == 0, errors
    raw = output.decode()
    return Shown(raw, re.sub(r"\x1b\[[0-9;]*m", "", raw).splitlines())
