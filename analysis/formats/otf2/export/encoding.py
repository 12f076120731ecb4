"""Feeds the encoder, and turns its failures into one line."""

import contextlib
import pickle
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcscope.analysis.database.trees import Ids
from hpcscope.analysis.formats.otf2.protocol import ATTRIBUTE_PREFIX, Arrays, Closing, Writing
from hpcscope.errors import HpcscopeError

ENCODER = "hpcscope.analysis.formats.otf2.encoder"


class Events(NamedTuple):
    """Of one kind, on one location."""

    name: str  # OTF2's
    turn: Ids  # puts events in order; among equals, the earlier `Events` come first
    time_ns: Ids
    fields: Sequence[int | NDArray[Any]] = ()  # in OTF2's order; a table has an array for each event


class Encoder:
    def __init__(self, orders: IO[bytes]) -> None:
        self._orders = orders
        self.counts = Counter[int]()  # of each location's events
        self.first_ns, self.last_ns = 2**63, 0

    def write(self, location: int, kinds: Sequence[Events]) -> None:
        """Time must not run backwards in the order of the turns, nor from one call to the next."""
        if not (kinds := [kind for kind in kinds if len(kind.turn)]):
            return
        which = np.repeat(np.arange(len(kinds), dtype=np.uint8), [len(kind.turn) for kind in kinds])
        turns = which[np.argsort(np.concatenate([kind.turn for kind in kinds]), kind="stable")]
        pickle.dump(Writing(location, list(map(_packed, kinds)), turns.tobytes()), self._orders)
        for kind in kinds:
            if not kind.name.startswith(ATTRIBUTE_PREFIX):
                self.counts[location] += len(kind.turn)
                self.first_ns = min(self.first_ns, int(kind.time_ns.min()))
                self.last_ns = max(self.last_ns, int(kind.time_ns.max()))

    def end(self, location: int) -> None:
        """Every location needs this, even one without events."""
        pickle.dump(Writing(location, [], b"", is_last=True), self._orders)

    def close(self, closing: Closing) -> None:
        pickle.dump(closing, self._orders)


def _packed(kind: Events) -> tuple[str, list[bytes | Arrays]]:
    order = np.argsort(kind.turn, kind="stable")
    columns: list[bytes | Arrays] = []
    for column in (kind.time_ns, *kind.fields):
        if isinstance(column, np.ndarray) and column.ndim == 2:
            columns.append(Arrays(column[order].tobytes(), column.shape[1] * column.itemsize))
        else:
            columns.append(np.broadcast_to(column, len(order))[order].astype(np.int64, copy=False).tobytes())
    return kind.name, columns


@contextlib.contextmanager
def encoding(folder: Path) -> Iterator[Encoder]:
    # Its one complaint comes by pipe, since a lack of room may be what that is about.
    command = [sys.executable, "-P", "-m", ENCODER]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, cwd=folder)
    assert child.stdin
    try:
        with contextlib.suppress(BrokenPipeError):
            yield Encoder(child.stdin)
        complaints = child.communicate()[1].decode(errors="replace").strip().splitlines()
    finally:
        child.kill()
        if child.returncode is None:
            child.communicate()
    if child.returncode:
        cause = complaints[-1] if child.returncode > 0 and complaints else "the OTF2 library crashed"
        raise HpcscopeError(
            f"{folder.name} could not be written ({cause}); "
            "give -o a place with more room, or export less with --rank, --from and --to"
        )
