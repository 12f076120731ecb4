"""The `SECTION+OFFSET` addresses that `--lookup` takes for a cubin."""

import re

import numpy as np

from hpcscope.structure.gpu.files import Cubin
from hpcscope.structure.lookup import input_lines
from hpcscope.structure.model import Addresses

NOWHERE = 0  # the ELF header lies there

# Without quotes, backslashes or control characters, since answers echo it into JSON as it is.
_ADDRESS = re.compile(r"([\w.$@-]+)\+(?:0[xX])?0*([0-9a-fA-F]{1,16})", re.ASCII)


def parse_addresses(cubin: Cubin, data: bytes) -> tuple[list[str], Addresses]:
    """The addresses as they were written, and their values. A function's symbol also serves as a section."""
    extents = {function.symbol: range(function.start, function.end) for function in cubin.functions()}
    for section in cubin.sections:
        if section.is_code:
            extents[section.name] = extents[section.name.removeprefix(".text.")] = range(section.address, section.end)
    written, addresses = [], []
    complaint = "is not an address in a cubin; give one SECTION+OFFSET a line, such as .text._Z5sweepPf+0x1a0"
    for found in input_lines(data, _ADDRESS, complaint):
        extent = extents.get(found[1], range(0))
        address = extent.start + int(found[2], 16)
        written.append(found[0])
        addresses.append(address if address in extent else NOWHERE)
    return written, np.array(addresses, np.uint64)
