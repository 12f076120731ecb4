"""What the user asked pyrun to record."""

from hpcscope.runtime.events import CALLS, Event, parse_events, plan_simulation
from hpcscope.runtime.failure import LaunchError
from hpcscope.runtime.gpu import events as gpu_events
from hpcscope.runtime.quantities import parse_seconds, parse_size


def _subset(last: dict[str, str]) -> tuple[list[list[int]] | None, list[int] | None]:
    if "ranks" not in last and "fraction" not in last:
        return None, None
    if "ranks" in last and "fraction" in last:
        raise LaunchError("--ranks and -f both choose the ranks to measure; give one of them")

    from hpcscope.runtime.launchers.subset import parse_fraction, parse_ranks

    return (parse_ranks(last["ranks"]), None) if "ranks" in last else (None, parse_fraction(last["fraction"]))


def _filter_text(path: str) -> str:
    """The rules, one a line. The file is read once, since it may be a pipe, or be edited while the job runs."""
    from hpcscope.errors import HpcscopeError
    from hpcscope.runtime.filters import read_filter

    try:
        rules = read_filter(path).rules
    except HpcscopeError as error:
        raise LaunchError(str(error)) from None
    return "# The rules that pyrun was given.\n" + "".join(
        f"SCOREP_{rule.block}_NAMES_BEGIN {'EXCLUDE' if rule.exclude else 'INCLUDE'} {'MANGLED ' * rule.mangled}"
        f"{rule.pattern} SCOREP_{rule.block}_NAMES_END\n"
        for rule in rules
    )


class Request:
    def __init__(self, options: dict[str, list[str]]) -> None:
        last = {name: values[-1] for name, values in options.items()}
        on_gpu = [text for text in options.get("event", []) if text.lower().startswith("gpu")]
        self.events: list[Event] = parse_events([text for text in options.get("event", []) if text not in on_gpu])
        self.gpus = gpu_events.parse_requests(on_gpu)
        self.gpu_objections = {gpu.vendor: gpu_events.objection(gpu.vendor) for gpu in self.gpus}
        uses_cupti = "nvidia" in self.gpu_objections
        self.cupti_paths = gpu_events.cupti_candidates(last.get("cupti")) if uses_cupti else []
        self.trace = "trace" in last
        self.keep_recursion = "retain-recursion" in last
        self.start_paused = "delay-sampling" in last
        self.delay = parse_seconds("delay", last["delay"]) if "delay" in last else None
        self.duration = parse_seconds("duration", last["duration"]) if "duration" in last else None
        self.most_bytes = parse_size("max-size", last["max-size"]) if "max-size" in last else None
        self.output = last.get("output")
        self.setup = last.get("setup")
        self.note = last.get("note")
        self.is_labelled = "setup" in last or "note" in last
        self.scratch = last.get("scratch")
        self.quiet = "quiet" in last
        self.ranks, self.fraction = _subset(last)
        self.simulation = plan_simulation(self.events, options)
        if "filter" in last and not any(event.name == CALLS for event in self.events):
            raise LaunchError("--filter is for instrumented functions; add -e CALLS")
        if len(options.get("filter", [])) > 1:
            raise LaunchError("--filter is given twice; join the files into one")
        self.filter = _filter_text(last["filter"]) if "filter" in last else None
        if "cupti" in last and not uses_cupti:
            raise LaunchError("--cupti is for NVIDIA's GPUs; add -e gpu=nvidia")
        if self.duration == 0:
            raise LaunchError("--duration 0 would measure nothing; give a longer time")
        if "" in (self.output, self.scratch):
            raise LaunchError(f"the name after {'-o' if self.output == '' else '--scratch'} is empty; name a directory")

    @property
    def shared_options(self) -> list[str]:
        """What the manifest says for all ranks, and they must therefore agree on."""
        events = sorted(f"{event.name} {event.period} {event.frequency}" for event in self.events)
        gpus = sorted(f"{gpu.name} {gpu.period_exponent}" for gpu in self.gpus)
        others = (
            self.trace,
            self.keep_recursion,
            self.start_paused,
            self.delay,
            self.duration,
            self.ranks,
            self.fraction,
        )
        return [*events, *gpus, *map(str, others), *([ascii(self.filter)] if self.filter else [])]
