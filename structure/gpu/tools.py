"""Runs a disassembler on a binary that may exist only in memory."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hpcscope.structure.gpu.flow import DisassemblerError

# Dozens of times what a sound binary takes.
BASE_SECONDS = 60
SECONDS_PER_BYTE = 6e-5


class RejectedError(Exception):
    """The disassembler ran, and could not read its input."""


class StuckError(Exception):
    """Some damage makes a disassembler loop. Trying it again on parts of the binary would only multiply the wait."""


@contextmanager
def as_file(image: memoryview) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="pystruct-") as folder:
        path = Path(folder, "binary")
        path.write_bytes(image)
        yield path


def output_of(program: str, options: list[str], binary: Path) -> str:
    seconds = BASE_SECONDS + binary.stat().st_size * SECONDS_PER_BYTE
    try:
        result = subprocess.run(
            [program, *options, binary], stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        raise StuckError(f"{Path(program).name} gave no answer in {seconds:.0f} s") from None
    except OSError as error:
        raise DisassemblerError(f"{program} cannot be run ({error.strerror}); name one that can") from None
    if result.returncode:
        complaints = (line for line in result.stderr.decode(errors="replace").splitlines() if "warning" not in line)
        raise RejectedError(" ".join(next(complaints, f"exit status {result.returncode}").split()))
    return result.stdout.decode(errors="backslashreplace")
