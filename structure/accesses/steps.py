"""How far a value moves with each iteration of a loop."""

import enum
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from hpcscope.structure.accesses.operations import Action, Sum, signed
from hpcscope.structure.accesses.values import Origin, Values
from hpcscope.structure.loops.nesting import NO_LOOP

# The remainder of a counter that moves by less is a wrap-around, and of one that moves by more, a hash.
LEAST_HASH_STEP = 1024


class Motion(enum.IntEnum):
    """A sum moves as the last of these among its terms."""

    FIXED = 0  # by a number of bytes that is in the code, which may be 0
    EVEN = 1  # by the same amount each time, which is known only at run time
    UNKNOWN = 2
    GIVEN = 3  # as a caller or a callee decides
    CIRCULAR = 4  # only while a value is being worked out from itself
    COMPUTED = 5  # by a hash or a generator
    LOADED = 6  # as data say
    CHASED = 7  # each address is loaded from the one before


class Step(NamedTuple):
    motion: Motion
    bytes: int = 0


STILL = Step(Motion.FIXED)


class Steps:
    """NO_LOOP stands for the calls of the function, in which its arguments change."""

    def __init__(self, values: Values) -> None:
        self._values = values
        self._known: dict[tuple[Hashable, int], Step] = {}

    def of(self, value: Sum, loop: int) -> Step:
        steps = [(self._of_symbol(symbol, loop), factor) for symbol, factor in value.terms]
        motion = _wildest(step for step, _ in steps)
        return Step(motion, 0 if motion else signed(sum(step.bytes * factor for step, factor in steps)))

    def _of_symbol(self, symbol: Hashable, loop: int) -> Step:
        if (symbol, loop) not in self._known:
            self._known[symbol, loop] = Step(Motion.CIRCULAR)
            self._known[symbol, loop] = self._work_out(symbol, loop)
        return self._known[symbol, loop]

    def _work_out(self, symbol: Hashable, loop: int) -> Step:
        origin, home, sources = self._values.definitions[symbol]
        if not self._values.is_inside(home, loop):
            return STILL
        if origin is Origin.CARRIED:
            if home == loop:
                return self._carried(Sum.of(symbol), sources[1:], loop)
            # An inner loop's counter is compared at the same iteration of that loop.
            own, first = self._of_symbol(symbol, home), self.of(sources[0], loop)
            return first if own.motion <= Motion.EVEN else Step(_wildest([own, first]))
        if origin is Action.CALL or (origin is Origin.ENTRY and not sources):
            return Step(Motion.GIVEN)

        steps = [self.of(source, loop) for source in sources]
        motion = _wildest(steps)
        if origin is Action.CHOOSE and len(set(steps)) == 1 and steps[0] != STILL:
            return steps[0]
        if all(step == STILL for step in steps):
            return STILL
        if origin in (Action.LOAD, Origin.ENTRY):
            if motion in (Motion.CIRCULAR, Motion.CHASED):
                return Step(Motion.CHASED)
            # What a function reads through its arguments is as good as an argument.
            return Step(motion if motion is Motion.GIVEN else Motion.LOADED)
        if origin is Action.MULTIPLY and STILL in steps and motion <= Motion.EVEN:
            return Step(Motion.EVEN)
        is_wild = motion >= Motion.GIVEN or any(abs(step.bytes) >= LEAST_HASH_STEP for step in steps)
        return Step(max(motion, Motion.COMPUTED if origin is Action.SCRAMBLE and is_wild else Motion.UNKNOWN))

    def _carried(self, value: Sum, following: tuple[Sum, ...], loop: int) -> Step:
        steps = {self._advance(value, one, loop) for one in following}
        step = steps.pop() if len(steps) == 1 else Step(max(_wildest(steps), Motion.UNKNOWN))
        return Step(Motion.UNKNOWN) if step.motion is Motion.CIRCULAR else step

    def _advance(self, value: Sum, following: Sum, loop: int) -> Step:
        ((symbol, _),) = value.terms
        factor = dict(following.terms).get(symbol, 0)
        if factor == 0:
            return self.of(following, loop)
        if factor != 1:
            return Step(Motion.COMPUTED)
        gain = following.plus(value, -1)
        if not gain.terms:
            return Step(Motion.FIXED, gain.constant)
        step = self.of(gain, loop)
        # The counter of an inner loop stands for its last value here, which is not known.
        homes = {self._values.definitions[one].loop for one, _ in gain.terms} - {loop, NO_LOOP}
        if step == STILL and not any(self._values.is_inside(home, loop) for home in homes):
            return Step(Motion.EVEN)
        return Step(max(step.motion, Motion.UNKNOWN))


def _wildest(steps: Iterable[Step]) -> Motion:
    return max((step.motion for step in steps), default=Motion.FIXED)
