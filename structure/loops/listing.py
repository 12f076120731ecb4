"""What a disassembler reports about one stretch of code, in terms that suit every processor."""

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

LOOKBACK = 12  # how many instructions before an indirect jump may take part in its dispatch


class Flow(enum.Enum):
    BRANCH = enum.auto()  # conditional
    JUMP = enum.auto()
    CALL = enum.auto()  # direct; an indirect call is taken to return, like any plain instruction
    DISPATCH = enum.auto()  # an indirect jump within the function
    RETURN = enum.auto()  # or an indirect tail call
    TRAP = enum.auto()  # or bytes that are no instruction


class Transfer(NamedTuple):
    end: int  # the address just after the instruction
    flow: Flow
    target: int = 0


class JumpTable(NamedTuple):
    """Its targets are `base + scale * entry`."""

    address: int
    entry_format: str  # as the struct module spells it
    base: int
    scale: int
    checked_length: int  # from the range check before the jump; 0 if none was seen


@dataclass
class Listing:
    start: int
    end: int
    instructions: list[int] = field(default_factory=list)  # their addresses
    transfers: list[Transfer] = field(default_factory=list)
    vector_bits: dict[int, int] = field(default_factory=dict)  # by address, for packed work only
    padding: set[int] = field(default_factory=set)
    tables: dict[int, JumpTable] = field(default_factory=dict)  # by the end of the dispatch, where it was recognised
