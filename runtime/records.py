"""The records of shim/records.h, as numpy types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hpcscope._native.records_ffi import ffi

Records = NDArray[np.void]


def constant(name: str) -> int:
    return int(ffi.integer_const(f"HS_{name}"))


def _dtype(ctype: Any) -> np.dtype[Any]:
    size = ffi.sizeof(ctype)
    if ctype.kind == "struct":
        return np.dtype(
            {
                "names": [name for name, _ in ctype.fields],
                "formats": [_dtype(field.type) for _, field in ctype.fields],
                "offsets": [field.offset for _, field in ctype.fields],
                "itemsize": size,
            }
        )
    if ctype.kind == "array":
        return np.dtype(f"S{size}" if ctype.item.cname == "char" else f"V{size}")
    return np.dtype(f"<{'u' if ctype.cname.startswith('u') else 'i'}{size}")


def struct(name: str) -> np.dtype[np.void]:
    return _dtype(ffi.typeof(f"struct hs_{name}"))


FILE_HEADER = struct("file_header")
BLOCK = struct("block")
PROGRAM = struct("program")
MODULE = struct("module")
LABEL = struct("label")
METRIC = struct("metric")
THREAD = struct("thread")
CONTEXT = struct("context")
VALUE = struct("value")
SAMPLE = struct("sample")
TALLY = struct("tally")
CALL = struct("call")
BIN = struct("bin")
COMMUNICATOR = struct("communicator")
RANK_RUN = struct("rank_run")
MESSAGE = struct("message")
OPENMP_EVENT = struct("openmp_event")
GPU_ACCOUNT = struct("gpu_account")
GPU_DEVICE = struct("gpu_device")
GPU_LINK = struct("gpu_link")
GPU_OPERATION = struct("gpu_operation")


def split_record(data: bytes, dtype: np.dtype[np.void]) -> tuple[dict[str, Any], bytes]:
    """The fields of the record at the start, and the bytes after it. Raises ValueError if it is not whole."""
    fields = np.frombuffer(data, dtype, count=1).item()
    return dict(zip(dtype.names or (), fields, strict=True)), data[dtype.itemsize :]


def unpack_trace(data: bytes, dtype: np.dtype[np.void], first_time: int) -> Records:
    """Decode packed trace records, leaving out one that is cut short."""
    codes = np.frombuffer(data, np.uint8)
    fields = len(dtype.names or ())
    ends = np.flatnonzero(codes < 0x80) + 1
    ends = ends[: len(ends) - len(ends) % fields]
    if not len(ends):
        return np.empty(0, dtype)
    starts = np.concatenate(([0], ends[:-1]))
    place = np.arange(ends[-1]) - np.repeat(starts, ends - starts)
    digits = (codes[: ends[-1]] & 0x7F).astype(np.uint64) << (7 * np.minimum(place, 9)).astype(np.uint64)
    numbers = np.bitwise_or.reduceat(digits, starts)
    steps = (numbers[::fields] >> np.uint64(1)) ^ -(numbers[::fields] & np.uint64(1))
    numbers[::fields] = np.cumsum(steps) + np.uint64(first_time)
    records: Records = numbers.view(dtype)
    return records
