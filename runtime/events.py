"""The events that `pyrun -e` takes. Counters are looked at only when one is named, to keep pyrun's start quick."""

import time

from hpcscope.runtime.failure import LaunchError
from hpcscope.runtime.gpu import events as gpu_events
from hpcscope.runtime.quantities import plain_number

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    from hpcscope.runtime.cache.plan import Plan

CLOCKS = {
    "CPUTIME": "CPU time; on unless REALTIME is named",
    "REALTIME": "wall-clock time, split into running and waiting",
}
SWITCHES = ("context-switches", "cs")
IO, MEMLEAK, CALLS, CACHE = "IO", "MEMLEAK", "CALLS", "CACHE"
WRAPPED = {
    IO: "bytes, calls and time of reads and writes, by file",
    MEMLEAK: "bytes allocated, live at the peak and never freed; MEMLEAK@BYTES samples",
    CALLS: "exact visits and time of functions that were built with -finstrument-functions",
}

DEFAULT_HERTZ = 200
DEFAULT_PERIOD_US = 10**6 // DEFAULT_HERTZ
MOST_HERTZ = 10_000
LONGEST_PERIOD_US = 3600 * 10**6
LONGEST_COUNTER_PERIOD = 2**40
MOST_COUNTERS = 16  # as in shim/counters/counters.c
CLOCK_MONOTONIC_COARSE = 6


class Event:
    """`period` is in microseconds for a clock, in bytes for MEMLEAK, and in events for a counter, which may have a
    `frequency` instead."""

    def __init__(self, name: str, period: int = 0, frequency: int = 0, code: tuple[int, ...] = ()) -> None:
        self.name = name
        self.period = period
        self.frequency = frequency
        self.code = code  # a perf event's type, config, config1 and config2
        self.counts_time = name in CLOCKS
        self.details: dict[str, object] = {}  # what else the manifest says of it

    @property
    def perf_period(self) -> int:
        return self.period * 1000 if self.counts_time else self.period


def tick_us() -> int:
    return round(time.clock_getres(CLOCK_MONOTONIC_COARSE) * 10**6)


def _parse_rate(text: str) -> tuple[float, bool] | None:
    """The number after the @, and whether it is a frequency."""
    _, at, rate = text.partition("@")
    if not at:
        return None
    number = plain_number(rate.removeprefix("f"))
    if not number or (not rate.startswith("f") and "." in rate):
        raise LaunchError(f"bad rate in {text}; write @PERIOD or @fHERTZ, as in CPUTIME@5000 or CPUTIME@f200")
    return number, rate.startswith("f")


def _clock_period(text: str) -> int:
    number, is_frequency = _parse_rate(text) or (DEFAULT_PERIOD_US, False)
    period = 10**6 / number if is_frequency else number
    if not 10**6 / MOST_HERTZ <= period <= LONGEST_PERIOD_US:
        raise LaunchError(f"the rate in {text} is out of range; choose one from @f10000 (or @100) to one an hour")
    return round(period)


def _bytes_per_sample(text: str) -> int:
    """1 stands for every allocation."""
    _, at, rate = text.partition("@")
    number = plain_number(rate) if at else 1
    if not number or number % 1 or number > LONGEST_COUNTER_PERIOD:
        raise LaunchError(f"bad rate in {text}; give the mean bytes between samples, as in MEMLEAK@65536")
    return int(number)


def _unknown(name: str) -> LaunchError:
    import difflib

    from hpcscope.runtime.counters import COUNTERS

    if name.startswith("PAPI_") and not difflib.get_close_matches(name, COUNTERS, cutoff=0.93):
        return LaunchError(f"{name} matches no perf event; use a raw code or libpfm4's name, or see `pyrun -L`")
    known = {
        known.lower(): known for known in (*CLOCKS, *SWITCHES, *WRAPPED, CACHE, *COUNTERS, *gpu_events.DESCRIPTIONS)
    }
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    hint = f"did you mean {known[nearest[0]]}? " if nearest else ""
    return LaunchError(f"unknown event '{name}'; {hint}`pyrun -L` lists the events")


def _counter_event(name: str, text: str) -> Event:
    from hpcscope.runtime import counters, perf

    counter = counters.find(name)
    if counter is None:
        raise _unknown(name)
    event = Event(name, code=counter.code)
    if counter.counts_time:
        event.counts_time, event.period = True, _clock_period(text)
    else:
        number, is_frequency = _parse_rate(text) or (counter.period or DEFAULT_HERTZ, not counter.period)
        if not (
            1 <= number <= MOST_HERTZ if is_frequency else counter.least_period <= number <= LONGEST_COUNTER_PERIOD
        ):
            periods = f"a period from @{counter.least_period} to @{LONGEST_COUNTER_PERIOD}"
            raise LaunchError(f"the rate in {text} is out of range; choose {periods}, or from @f1 to @f{MOST_HERTZ}")
        event.period, event.frequency = (0, round(number)) if is_frequency else (round(number), 0)
    if reason := counter.objection or perf.objection(event.code, event.perf_period, event.frequency):
        raise LaunchError(f"cannot count {name}: {reason}; `pyrun -L` lists the events that are ready")
    return event


def _parse(text: str) -> Event:
    name = text.partition("@")[0]
    if name in CLOCKS:
        return Event(name, _clock_period(text))
    if name == MEMLEAK:
        return Event(name, _bytes_per_sample(text))
    if name not in (*SWITCHES, IO, CALLS, CACHE):
        return _counter_event(name, text)
    if name != text:
        raise LaunchError(f"{name} takes no rate, since every one is counted; leave out the @ in {text}")
    return Event(name)


def parse_events(texts: list[str]) -> list[Event]:
    events: dict[str, Event] = {}
    if CACHE in texts:  # plan_simulation refuses the others, whether this machine could count them or not
        return [Event(CACHE)]
    for event in map(_parse, texts):
        first = events.setdefault(SWITCHES[0] if event.name in SWITCHES else event.name, event)
        if (first.period, first.frequency) != (event.period, event.frequency):
            raise LaunchError(f"{event.name} is named twice, with different rates; keep one")
    if sum(bool(event.code) for event in events.values()) > MOST_COUNTERS:
        raise LaunchError(f"at most {MOST_COUNTERS} counters can be measured at once; spread them over several runs")
    default = [] if events.keys() & CLOCKS else [Event("CPUTIME", DEFAULT_PERIOD_US)]
    return [*default, *events.values()]


def plan_simulation(events: list[Event], options: dict[str, list[str]]) -> "Plan | None":
    if events[0].name != CACHE:
        if option := next((name for name in options if name.startswith("cache-")), None):
            raise LaunchError(f"--{option} is for simulated caches; add -e CACHE")
        return None

    from hpcscope.runtime.cache.plan import Plan

    plan = Plan(options)
    events[0].details = plan.details
    return plan


def clock_period_us(events: list[Event]) -> int:
    """The two clocks share their samples."""
    return min((event.period for event in events if event.name in CLOCKS), default=DEFAULT_PERIOD_US)


def is_above_tick(events: list[Event]) -> bool:
    """The default rate makes do with a slow tick, to stay clear of perf events."""
    return clock_period_us(events) < min(tick_us(), DEFAULT_PERIOD_US)


def above_tick_objection() -> str | None:
    from hpcscope.runtime import counters, perf

    return perf.objection(counters.COUNTERS["task-clock"].code, 10**9 // MOST_HERTZ, 0)


def event_list() -> str:
    from hpcscope.runtime import counters, perf
    from hpcscope.runtime.cache.plan import find_valgrind

    def state(objection: str | None) -> str:
        return f"unavailable: {objection}" if objection else "ready"

    objection = above_tick_objection()
    fastest = f"up to {10**6 // tick_us()} Hz, since {objection}" if objection else f"up to {MOST_HERTZ} Hz"
    rows = [(name, f"{description}; {fastest}", "ready") for name, description in CLOCKS.items()]
    rows.append((SWITCHES[0], "times that a thread waited or was preempted", "ready"))
    rows += [(name, description, "ready") for name, description in WRAPPED.items()]
    valgrind = None if find_valgrind() else "Valgrind is not installed"
    rows.append((CACHE, "accesses, misses and use of cache lines, simulated and slow", state(valgrind)))
    objections = {vendor: gpu_events.objection(vendor) for vendor in gpu_events.VENDORS}
    rows += [
        (name, description, state(objections[name.removeprefix("gpu=").removesuffix(",pc")]))
        for name, description in gpu_events.DESCRIPTIONS.items()
    ]
    rows += [
        (name, counter.description, state(counter.objection or perf.objection(counter.code, 10**6, 0)))
        for name, counter in counters.COUNTERS.items()
    ]
    rows.append(("rHEX", "a raw code of this processor", state(perf.objection((counters.RAW, 0x11, 0, 0), 10**6, 0))))
    libpfm = None if counters.load_libpfm() else "libpfm4 is not installed"
    rows.append(("PMU::EVENT:MASK", "a name that libpfm4 knows, if its counter is there", state(libpfm)))
    return "".join(f"{name:24} {state}  ({description})\n" for name, description, state in rows)
