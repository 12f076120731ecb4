"""A machine's measured limits, and the file that holds them."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hpcscope.errors import FormatTooNewError, HpcscopeError

FORMAT = "hpcscope-peaks"
FORMAT_VERSION = 1
LARGEST_FILE_BYTES = 1 << 20
MEMORY = "memory"
DOUBLE_BITS = 64


class Roofs(NamedTuple):
    """What each of some threads reaches in a second, while all of them do the same."""

    threads: int
    vector: float  # operations on doubles, at the widest vectors
    scalar: float
    bandwidths: dict[str, float]  # bytes, from the innermost cache out to MEMORY


class Peaks(NamedTuple):
    host: str
    machine: str
    processor: str
    instructions: str
    vector_bits: int
    fuses: bool  # whether one instruction multiplies and adds
    roofs: Sequence[Roofs]  # by rising number of threads

    @property
    def operations_per_instruction(self) -> int:
        """The most, for doubles."""
        return self.vector_bits // DOUBLE_BITS * (2 if self.fuses else 1)

    def nearest(self, threads: int) -> Roofs:
        return min(self.roofs, key=lambda roofs: abs(math.log(roofs.threads / threads)))

    def document(self) -> dict[str, Any]:
        roofs = [one._asdict() for one in self.roofs]
        return {"format": FORMAT, "version": FORMAT_VERSION, **self._asdict(), "roofs": roofs}


def read_peaks(path: Path) -> Peaks:
    """Raises OSError too."""
    try:
        if path.exists() and not (path.is_file() and path.stat().st_size <= LARGEST_FILE_BYTES):
            raise ValueError("it is no small file")
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise ValueError("another program wrote it")
        if stored["version"] > FORMAT_VERSION:
            raise FormatTooNewError(path, stored["version"], FORMAT_VERSION)
        roofs = sorted(map(_roofs, stored["roofs"]), key=lambda one: one.threads)
        if not roofs:
            raise ValueError("it has no roofs")
        names = (str(stored[key]) for key in ("host", "machine", "processor", "instructions"))
        return Peaks._make([*names, int(_amount(stored["vector_bits"], DOUBLE_BITS)), bool(stored["fuses"]), roofs])
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise HpcscopeError(
            f"{path} holds no peaks ({cause}); name the peaks.json that `pyprof roofline` leaves in a database"
        ) from None


def _roofs(stored: dict[str, Any]) -> Roofs:
    bandwidths = {name: _amount(value) for name, value in dict(stored["bandwidths"]).items()}
    bandwidths[MEMORY] = bandwidths.pop(MEMORY)
    return Roofs(int(_amount(stored["threads"])), _amount(stored["vector"]), _amount(stored["scalar"]), bandwidths)


def _amount(stored: Any, least: int = 1) -> float:
    if not least <= float(stored) < 1e18:
        raise ValueError(f"{stored} is out of range")
    return float(stored)
