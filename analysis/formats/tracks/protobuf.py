"""The wire format of protocol buffers. Given arrays or rows, each function encodes one message for each row."""

import numpy as np

from hpcscope.analysis.database.trees import Ids
from hpcscope.analysis.formats.tracks.rows import Rows, from_lengths, joined, lengths_of

VARINT, FIXED_64, DELIMITED = range(3)


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    return bytes([*encoded, value])


def _varints(values: Ids) -> Rows:
    rest = values.astype(np.uint64)  # as the format has negative numbers
    width = len(_varint(int(rest.max(initial=0))))
    digits, lengths = np.empty((len(rest), width), np.uint8), np.ones(len(rest), np.int64)
    for place in range(width):
        low = rest.astype(np.uint8) & 127
        rest >>= np.uint64(7)
        goes_on = rest != 0
        digits[:, place] = low | goes_on.view(np.uint8) << 7
        lengths += goes_on
    return from_lengths(lengths, digits[np.arange(width) < lengths[:, None]])


def number(field: int, value: int) -> bytes:
    return _varint(field << 3 | VARINT) + _varint(value)


def message(field: int, *parts: bytes) -> bytes:
    return _varint(field << 3 | DELIMITED) + _varint(sum(map(len, parts))) + b"".join(parts)


def text(field: int, value: str) -> bytes:
    return message(field, value.encode())


def numbers(field: int, values: Ids) -> Rows:
    return joined(_varint(field << 3 | VARINT), _varints(values))


def fixed_numbers(fields: Ids, values: Ids) -> Rows:
    return joined(_varints(fields << 3 | FIXED_64), from_lengths(np.full(len(values), 8), values.astype("<i8")))


def messages(field: int, *parts: Rows | bytes) -> Rows:
    lengths = sum(len(part) if isinstance(part, bytes) else lengths_of(part) for part in parts)
    return joined(_varint(field << 3 | DELIMITED), _varints(np.asarray(lengths)), *parts)
