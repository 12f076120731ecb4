"""Packs an answer for the page, whose api.js unpacks it.

It is the length of a JSON text in four bytes, the text, and then the arrays that the text refers to. Each array starts
at a multiple of eight bytes, so that the page can use it where it lies.
"""

import json
from typing import Any

import numpy as np

from hpcscope.viewer.session import Answer

ALIGNMENT = 8

_NAMES = {"uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64"}


def _for_the_page(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """Large integers become doubles, which are exact up to 2**53. So times should count from the start of the run."""
    if array.dtype == bool:
        return array.view(np.uint8)
    if array.dtype.name in _NAMES:
        return array
    fits = array.min(initial=0) >= -(2**31) and array.max(initial=0) < 2**31
    return array.astype(np.int32 if fits else np.float64)


def pack(answer: Answer) -> bytes:
    pieces: list[bytes | memoryview] = []
    size = 0

    def refer(value: object) -> object:
        nonlocal size
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"the page cannot take {type(value)}")
        array = _for_the_page(value)
        reference = {"$array": array.dtype.name, "offset": size, "length": array.size}
        pieces.extend([np.ascontiguousarray(array).ravel().data, bytes(-array.nbytes % ALIGNMENT)])
        size += array.nbytes + len(pieces[-1])
        return reference

    text = json.dumps(answer, default=refer, separators=(",", ":"), allow_nan=False).encode()
    text += b" " * (-(4 + len(text)) % ALIGNMENT)
    return b"".join([len(text).to_bytes(4, "little"), text, *pieces])
