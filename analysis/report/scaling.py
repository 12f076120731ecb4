"""`pyprof scaling`: the efficiency at each size, and the code that loses it."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence

from hpcscope.analysis.database.selection import CPUTIME, DEFAULT_METRICS, Selection
from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.matching import Label
from hpcscope.analysis.diagnosis.scaling.study import Cause, Loss, Step, Study, study
from hpcscope.analysis.report.costs import Place
from hpcscope.analysis.report.grid import Column, Grid, number_column, time_column
from hpcscope.analysis.report.layout import LABEL_WIDTH, WIDTH, label, paragraph
from hpcscope.analysis.report.names import path_end, shorten
from hpcscope.analysis.report.screen import BOLD, DIM, Line, Screen, Span, cells
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import brief_time, count
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.model import REALTIME, UNSAMPLED

IDLE = Label("<idle>", None, None, None)
LEAST_SHOWN = 0.005
WIDE_SCATTER = 0.1
MUCH_IDLE = 0.2

_WORDS = {
    Cause.SERIAL: "Serial: it runs for {longest} on one {worker} while the others wait.",
    Cause.REPLICATED: "Replicated: every {worker} does all of it, in {after} against {before} at size {first}.",
    Cause.IMBALANCE: "Imbalance: the slowest {worker} takes {longest} and the mean one {mean}, so the others wait.",
    Cause.GROWTH: "More work, or slower work: {after} for each {worker}, where {ideal} would be ideal.",
    Cause.COMMUNICATION: "Communication: {after} for each {worker}, beyond the waits that uneven work explains.",
    Cause.START_UP: "Starting MPI: {after}, against {before} at size {first}. It matters less in a longer run.",
    Cause.SYNCHRONISATION: "Synchronisation: {after} for each {worker}, beyond the waits that uneven work explains.",
    Cause.RUNTIME: "In a runtime, or waiting for a GPU: {after} for each {worker}, where {ideal} would be ideal.",
    Cause.IDLE: "For {after}, each {worker} was asleep, without a core, or not started.{idle_advice}",
}
_UNSAMPLED = "CPU time that no sample caught, as in very short threads or on shared cores."
_PATH_KEYS = (*Place._fields, "cause", "loss", "waiting", "before", "after", "within_noise", "path")


def report(selections: Sequence[Selection], options: Namespace) -> Report:
    names = options.run_names
    if options.strong and options.weak:
        raise HpcscopeError("--strong and --weak exclude each other")
    if options.sizes and len(options.sizes) != len(names):
        raise HpcscopeError(
            f"--sizes has {count(len(options.sizes), 'number')} for {len(names)} runs; give one for each"
        )
    selections = [_by_clock(one, name, options.metric) for one, name in zip(selections, names, strict=True)]
    found = study(selections, options.sizes, is_weak=options.weak)
    sizes = _sizes(found, names)
    tables = {
        "sizes": Report(sizes.keys, sizes.exported, lambda screen: sizes.text(screen, 0, _fit_names)),
        "paths": Report(
            _PATH_KEYS,
            lambda: (_path_row(found, loss) for loss in found.losses),
            lambda screen: _loss_lines(found, selections, screen, options),
        ),
    }
    kind, last = "weak" if options.weak else "strong", found.steps[-1]
    notes = [f"warning: {text}" for text in _doubts(found, selections, names)]
    if options.table or options.csv:
        table = tables[options.table or "paths"]
        return Report(table.columns, table.rows, table.text, notes)

    def text(screen: Screen) -> Iterator[Line]:
        title = f"{kind.capitalize()} scaling from size {found.steps[0].size:,} to {last.size:,}"
        yield [Span(title, BOLD), Span(f": {last.efficiency:.1%} efficient")]
        for table in tables.values():
            yield []
            yield from table.text(screen)

    document = {"scaling": kind, "efficiency": last.efficiency, "loss": 1 - last.efficiency, **tables}
    return Report((), tuple, text, notes, document)


def _by_clock(selection: Selection, name: str, asked: str | None) -> Selection:
    """Wall-clock time also sees work that sleeps."""
    database = selection.database
    if not asked and selection.metric.name == CPUTIME and selection.total_of(REALTIME):
        selection = selection.with_metric(REALTIME)
    if selection.metric.name not in DEFAULT_METRICS:
        remedy = "leave out --metric" if asked else "measure it with one of them"
        raise HpcscopeError(f"{name}: scaling needs CPUTIME or REALTIME, not {selection.metric.name}; {remedy}")
    if database.manifest.run.measures_part:
        raise HpcscopeError(
            f"{name}: only a part of this run was measured, so its time is unknown; "
            "measure all of it, and choose a part with --region"
        )
    if not database.profiles or not database.functions or selection.elapsed_ns <= 0:
        raise HpcscopeError(f"{name}: this run recorded no time; leave it out")
    return selection


def _sizes(found: Study, names: Sequence[str]) -> Grid:
    def row(step: Step) -> list[object]:
        workers = [found.workers[run] for run in step.runs]
        layouts = {(one.ranks, one.size / max(1, one.ranks)) for one in workers}
        ranks, threads = layouts.pop() if len(layouts) == 1 else (None, None)
        times = [one.elapsed_ns for one in workers]
        scatter = max(times) - min(times) if times[1:] else None
        whole = round(threads) if threads and threads.is_integer() else threads
        return [[names[run] for run in step.runs], step.size, ranks, whole, step.time, scatter, *step[3:]]

    columns = [
        Column("runs", "Runs"),
        number_column("size", "Size"),
        Column("ranks", "Ranks", lambda ranks: f"{ranks:,}" if ranks else "-", is_optional=True),
        Column("threads", "Threads", lambda threads: f"{threads:.4g}", is_optional=True),
        time_column("time", "Time"),
        time_column("range", "Range", is_optional=True),
        Column("speedup", "Speed-up", lambda speedup: f"{speedup:,.2f}"),
        Column("efficiency", "Efficiency", lambda efficiency: f"{efficiency:.1%}"),
    ]
    return Grid(columns, [row(step) for step in found.steps])


def _fit_names(names: Sequence[str], width: int | None, screen: Screen) -> str:
    return screen.clip_start(", ".join(names), width)


def _path(found: Study, loss: Loss) -> list[Label]:
    return [IDLE] if loss.node == NONE else found.tree.path(loss.node)


def _path_row(found: Study, loss: Loss) -> tuple[object, ...]:
    path = _path(found, loss)
    times = loss.before / 1e9, loss.after / 1e9
    return (
        *path[-1],
        str(loss.cause),
        loss.share,
        loss.of_waiting,
        *times,
        loss.is_noise,
        [frame.name for frame in path],
    )


def _loss_lines(found: Study, selections: Sequence[Selection], screen: Screen, options: Namespace) -> Iterator[Line]:
    first, last = found.steps[0], found.steps[-1]
    lost = 1 - last.efficiency
    losses = [loss for loss in found.losses if loss.share > 0]
    telling = [loss for loss in losses if loss.share >= LEAST_SHOWN and not loss.is_noise]
    shown = telling[: options.limit] if options.limit else losses
    if lost >= LEAST_SHOWN:
        yield [Span(f"Where {lost:.1%} of the time at size {last.size:,} is lost", BOLD)]
    else:
        yield [Span(f"Nothing is lost on the whole at size {last.size:,}", BOLD)]

    workers = found.workers[last.runs[0]]
    has_threads, by_cpu = workers.size > workers.ranks, selections[last.runs[0]].metric.name == CPUTIME
    room = (screen.width or WIDTH) - LABEL_WIDTH
    for loss in shown:
        path = _path(found, loss)
        where = Place(*path[-1]).where if path[-1].file and loss.cause != Cause.COMMUNICATION else ""
        where = where and f" ({screen.clip_start(where, screen.width and room // 3)})"
        name = shorten(path[-1].name, screen.width and room - cells(where), screen)
        yield [label(f"{loss.share:7.1%}"), Span(name, BOLD), Span(where, DIM)]
        if path[1:]:
            start, callers = path_end([frame.name for frame in path[:-1]], room - len("in "), screen)
            yield [label(""), Span(f"in {start}{callers}", DIM)]
        times = {key: brief_time(getattr(loss, key)) for key in ("before", "after", "mean", "longest")}
        words = _WORDS[loss.cause].format(
            **times,
            ideal=brief_time(loss.after - loss.share * last.time) if loss.before else "none",
            first=f"{first.size:,}",
            worker="thread" if has_threads else "rank",
            idle_advice=" `pyrun -e REALTIME` shows where." * by_cpu,
        )
        yield from paragraph(screen, "", _UNSAMPLED if path[-1].name == UNSAMPLED else words)

    if rest := len(losses) - len(shown):
        share = sum(loss.share for loss in losses) - sum(loss.share for loss in shown)
        doubt = ", small or within noise" * (len(shown) == len(telling))
        yield [label(f"{share:7.1%}", DIM), Span(f"{count(rest, 'more call path')}{doubt}; -n 0 shows all", DIM)]
    if gains := [loss for loss in found.losses if loss.share < 0]:
        text = f"gained in {count(len(gains), 'call path')}, most in "
        best = shorten(_path(found, gains[-1])[-1].name, screen.width and max(10, room - len(text)), screen)
        yield [label(f"{sum(loss.share for loss in gains):7.1%}", DIM), Span(text + best, DIM)]
    if any(loss.cause in (Cause.COMMUNICATION, Cause.SYNCHRONISATION) for loss in shown[:1]):
        yield []
        yield from paragraph(screen, "Next", "Imbalance that moves about looks like this too; see `pyprof path`.")


def _doubts(found: Study, selections: Sequence[Selection], names: Sequence[str]) -> Iterator[str]:
    for selection, name, own in zip(selections, names, found.workers, strict=True):
        # Jobs with ranks have a warning of their own, by each rank's CPUs.
        cpus = selection.database.manifest.run.host.get("cpus")
        busy = min(own.size, sum(process.busy_threads for process in selection.processes))
        if (
            isinstance(cpus, int)
            and busy > cpus
            and not selection.ranks
            and not selection.database.manifest.imported_from
        ):
            yield f"{name}: cores are oversubscribed: {busy:,} busy threads shared {count(cpus, 'CPU')}; start fewer"
    for step in found.steps:
        workers = [found.workers[run] for run in step.runs]
        times = [one.elapsed_ns for one in workers]
        if len({one.ranks or 1 for one in workers}) > 1:
            yield f"the runs of size {step.size:,} differ in their ranks, but are averaged; leave out those of one kind"
        elif max(times) - min(times) > WIDE_SCATTER * step.time:
            spread = f"{brief_time(min(times))} to {brief_time(max(times))}"
            yield f"the runs of size {step.size:,} took from {spread}, so small losses may be chance"
        if found.idle.get(step.size, 0) > MUCH_IDLE and selections[step.runs[0]].metric.name == CPUTIME:
            yield (
                f"at size {step.size:,}, {found.idle[step.size]:.0%} of the time was off the CPU for no known reason; "
                "check that the job had its cores to itself, or measure with `pyrun -e REALTIME`"
            )
    if len({selection.metric.name for selection in selections}) > 1:
        yield "some runs have only CPUTIME, so code that sleeps seems to differ; measure all with the same events"
    if len(programs := dict.fromkeys(filter(None, map(_program, selections)))) > 1:
        yield f"the runs are of different programs: {', '.join(list(programs)[:3])}"


def _program(selection: Selection) -> str:
    busiest = max(selection.processes, key=lambda process: process.busiest_thread_ns)
    return os.path.basename(busiest.commands[-1][0]) if busiest.commands and busiest.commands[-1] else ""
