"""The events that `pyrun -e` takes."""

import time

from hpcscope.runtime.failure import LaunchError

DEFAULT_PERIOD_US = 5000
SHORTEST_PERIOD_US = 100
LONGEST_PERIOD_US = 3600 * 10**6

DESCRIPTIONS = {"CPUTIME": "CPU time of every thread; on by default, at 200 Hz"}


class Event:
    def __init__(self, name: str, period: int) -> None:
        self.name = name
        self.period = period  # microseconds


def _parse_period(text: str, rate: str) -> int:
    is_frequency = rate.startswith("f")
    digits = rate.removeprefix("f")
    if not (digits.isascii() and digits.replace(".", "", is_frequency).isdigit() and float(digits) > 0):
        raise LaunchError(f"bad rate in {text}; write @MICROSECONDS or @fHERTZ, as in CPUTIME@5000 or CPUTIME@f200")
    period = 10**6 / float(digits) if is_frequency else float(digits)
    if not SHORTEST_PERIOD_US <= period <= LONGEST_PERIOD_US:
        raise LaunchError(
            f"the rate in {text} is out of range; choose one from @f10000 (or @100) to one sample an hour"
        )
    return round(period)


def _parse(text: str) -> Event:
    name, at, rate = text.partition("@")
    if name not in DESCRIPTIONS:
        import difflib

        nearest = difflib.get_close_matches(name.upper(), DESCRIPTIONS, n=1)
        hint = f"did you mean {nearest[0]}? " if nearest else ""
        raise LaunchError(f"unknown event '{name}'; {hint}`pyrun -L` lists the events")
    return Event(name, _parse_period(text, rate) if at else DEFAULT_PERIOD_US)


def parse_events(texts: list[str]) -> list[Event]:
    events: dict[str, Event] = {}
    for event in map(_parse, texts or ["CPUTIME"]):
        if events.setdefault(event.name, event).period != event.period:
            raise LaunchError(f"{event.name} is named twice, with different rates; keep one")
    return list(events.values())


def _cputime_state() -> str:
    try:
        time.clock_gettime(time.CLOCK_THREAD_CPUTIME_ID)
    except OSError as error:
        return f"unavailable: this kernel has no CPU clock for threads ({error.strerror})"
    return "ready"


def event_list() -> str:
    return f"CPUTIME  {_cputime_state()}  {DESCRIPTIONS['CPUTIME']}\n"
