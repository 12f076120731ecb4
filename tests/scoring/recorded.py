"""The trace that a run really wrote."""

from collections import Counter

from hpcscope.runtime.blocks import TRACES, BlockScan, read_header
from hpcscope.runtime.measurement import open_measurement


def trace_bytes(measurements):
    """By rank, which is None without MPI."""
    sizes = Counter()
    for path in open_measurement(measurements).process_files():
        with path.open("rb") as file:
            header = read_header(file)
            rank = header["rank"] if header["rank"] >= 0 else None
            sizes[rank] += sum(block.used for block in BlockScan(file, header) if block.kind in TRACES)
    return sizes
