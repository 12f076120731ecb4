"""What the user asked pyrun to record."""

from hpcscope.runtime.events import Event, parse_events
from hpcscope.runtime.failure import LaunchError
from hpcscope.runtime.quantities import parse_seconds, parse_size


class Request:
    def __init__(self, options: dict[str, list[str]]) -> None:
        last = {name: values[-1] for name, values in options.items()}
        self.events: list[Event] = parse_events(options.get("event", []))
        self.trace = "trace" in last
        self.keep_recursion = "retain-recursion" in last
        self.start_paused = "delay-sampling" in last
        self.delay = parse_seconds("delay", last["delay"]) if "delay" in last else None
        self.duration = parse_seconds("duration", last["duration"]) if "duration" in last else None
        self.most_bytes = parse_size("max-size", last["max-size"]) if "max-size" in last else None
        self.output = last.get("output")
        self.scratch = last.get("scratch")
        self.quiet = "quiet" in last
        if self.duration == 0:
            raise LaunchError("--duration 0 would measure nothing; give a longer time")
        if "" in (self.output, self.scratch):
            raise LaunchError(f"the name after {'-o' if self.output == '' else '--scratch'} is empty; name a directory")
