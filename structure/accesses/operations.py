"""What instructions do to addresses, in terms that suit every processor. Widths and overflow are ignored."""

import enum
from collections.abc import Hashable, Iterable
from typing import NamedTuple


class Sum(NamedTuple):
    """A constant plus multiples of some unknowns: registers in an operation, and symbols in a value."""

    constant: int = 0
    terms: frozenset[tuple[Hashable, int]] = frozenset()

    @classmethod
    def of(cls, unknown: Hashable) -> "Sum":
        return cls(0, frozenset([(unknown, 1)]))

    def plus(self, other: "Sum", times: int = 1) -> "Sum":
        factors = dict(self.terms)
        for unknown, factor in other.terms:
            factors[unknown] = signed(factors.get(unknown, 0) + times * factor)
        return Sum(signed(self.constant + times * other.constant), frozenset(one for one in factors.items() if one[1]))

    def times(self, factor: int) -> "Sum":
        return Sum().plus(self, factor)


def signed(number: int, bits: int = 64) -> int:
    half = 1 << (bits - 1)
    return (number + half) % (2 * half) - half


class Action(enum.Enum):
    SET = enum.auto()
    LOAD = enum.auto()  # from the first source
    STORE = enum.auto()  # the second source, at the first
    MULTIPLY = enum.auto()
    SCRAMBLE = enum.auto()  # as hashes do: a remainder, a mask, an exclusive or, a shift to the right
    CHOOSE = enum.auto()  # one of the sources
    OTHER = enum.auto()
    CALL = enum.auto()  # the target is whatever the callee left there
    COMPARE = enum.auto()  # or, without sources, any other change of the flags
    BRANCH_IF_EQUAL = enum.auto()
    BRANCH_IF_UNEQUAL = enum.auto()


class Operation(NamedTuple):
    address: int  # of the instruction
    action: Action
    target: str = ""  # a register
    sources: tuple[Sum, ...] = ()


def clobbered(address: int, registers: Iterable[str]) -> list[Operation]:
    return [Operation(address, Action.CALL, register) for register in registers]


def masked(address: int, target: str, value: Sum, mask: Sum) -> Operation:
    """Rounding an address down to an alignment leaves it much where it was."""
    if not mask.terms and -4096 <= mask.constant < 0:
        return Operation(address, Action.SET, target, (value,))
    return Operation(address, Action.SCRAMBLE, target, (value, mask))
