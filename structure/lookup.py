"""`pystruct BINARY --lookup`: addresses in, one line of JSON for each out."""

import json
import re
from collections.abc import Iterator

import numpy as np

from hpcscope.errors import HpcscopeError
from hpcscope.structure.model import UNKNOWN, Addresses, ScopeKind, Structure

_ADDRESS = re.compile(r"(?:0[xX])?0*[0-9a-fA-F]{1,16}")
QUOTED_CHARACTERS = 40


def input_lines(data: bytes, form: re.Pattern[str], complaint: str) -> list[re.Match[str]]:
    """Those that are not blank. Each must have this form."""
    matches = []
    for number, line in enumerate(map(str.strip, data.decode("utf-8-sig", "surrogateescape").split("\n")), 1):
        if found := form.fullmatch(line):
            matches.append(found)
        elif line:
            raise HpcscopeError(f"line {number} of the input, '{line[:QUOTED_CHARACTERS]}', {complaint}")
    return matches


def parse_addresses(data: bytes) -> tuple[list[str], Addresses]:
    """The addresses as they were written, and their values."""
    complaint = "is not an address; give one hexadecimal link-time address a line, such as 0x401a30"
    written = [found[0] for found in input_lines(data, _ADDRESS, complaint)]
    return written, np.array([int(address, 16) for address in written], np.uint64)


def answers(structure: Structure, written: list[str], addresses: Addresses) -> Iterator[str]:
    scopes = structure.scopes
    # The extra last rows are what UNKNOWN selects, so an address in no function gets one frame of nulls.
    files = [*map(json.dumps, structure.files), "null"]
    names = [*map(json.dumps, structure.names), "null"]
    loop_rows = scopes.kind == ScopeKind.LOOP
    places = np.where(loop_rows, (scopes.file, scopes.line), (scopes.call_file, scopes.call_line))
    columns = scopes.name, scopes.parent, loop_rows, *places
    rows = [*zip(*(column.tolist() for column in columns), strict=True), (UNKNOWN, UNKNOWN, False, UNKNOWN, 0)]

    def frames_and_loops(scope: int, file: int, line: int) -> str:
        frames, loops = [], []
        while True:
            name, scope, is_loop, own_file, own_line = rows[scope]
            if is_loop:
                loops.append(f'{{"file": {files[own_file]}, "line": {own_line or "null"}}}')
            else:
                frames.append(f'{{"function": {names[name]}, "file": {files[file]}, "line": {line or "null"}}}')
                file, line = own_file, own_line
            if scope == UNKNOWN:
                return f'"frames": [{", ".join(frames)}], "loops": [{", ".join(loops)}]'

    located = structure.locate(addresses)
    for address, *location in zip(written, *(column.tolist() for column in located), strict=True):
        yield f'{{"address": "{address}", {frames_and_loops(*location)}}}\n'
