"""Where each thread is: the answer to "where is my job stuck?"."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from hpcscope.analysis.database.schema import ProfileRow
from hpcscope.analysis.database.selection import Selection
from hpcscope.analysis.database.tracing import refuse_sums
from hpcscope.analysis.diagnosis import events, sampling
from hpcscope.analysis.diagnosis.trust import name_processes
from hpcscope.analysis.diagnosis.whereabouts import ENDED, CallPath, Group, Position, group_positions, positions
from hpcscope.analysis.report.costs import Place
from hpcscope.analysis.report.layout import HEIGHT, heading, paragraph
from hpcscope.analysis.report.names import without_templates
from hpcscope.analysis.report.paths import INDENT, frames_of, path_lines
from hpcscope.analysis.report.screen import BOLD, DIM, WARNING, Line, Screen, Span, cells
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import count, duration
from hpcscope.analysis.spelling import spell_numbers
from hpcscope.runtime.gpu.model import GPU_CALL
from hpcscope.runtime.model import REALTIME, Ending
from hpcscope.runtime.mpi.model import MPI_CALL

COLUMNS = (
    *("rank", "node", "pid", "thread", "tid", "thread_name", "state"),
    *("call", "age", "age_until", "probably_blocked", *Place._fields, "path"),
)
NAMED_PLACES = 3
WRAPPED_CALLS = {MPI_CALL: "MPI", GPU_CALL: "GPU"}

Frames = Callable[[CallPath], list[Place]]


def where_report(selection: Selection, *, limit: int, live: bool) -> Report:
    """`live` says that the measurements were read just now, not when a database was built."""
    refuse_sums(selection.database, "it does not tell where threads were last")
    found = positions(selection)
    frames = cache(partial(frames_of, selection.database))
    until = {
        Ending.RUNNING.value: "now" if live else "database built",
        Ending.UNFINISHED.value: "last sign of life",
        ENDED: "end of thread",
    }

    def rows() -> Iterator[tuple[Any, ...]]:
        for each in found:
            profile, path = each.profile, frames(each.path)
            yield (
                *(profile.rank, profile.node, each.process.pid, profile.thread, profile.tid, profile.name, each.state),
                *(path[-1].name if each.in_call else None, each.age_ns / 1e9, until[each.state], each.probably_blocked),
                *(path[-1] if path else [None] * len(Place._fields)),
                path,
            )

    def text(screen: Screen) -> Iterator[Line]:
        groups = group_positions(found, limit or None)
        head = heading(selection, screen, _state_of_run(selection, found, live))
        foot = [line for note in _notes(selection, found, groups, live) for line in paragraph(screen, *note)]
        room = HEIGHT - len(head) - len(foot) - 1
        yield from head
        yield from _show_groups(selection, screen, groups, frames, room if limit else None)
        yield from [[], *foot] if foot else []

    return Report(COLUMNS, rows, text, needless_warnings=(*until, *sampling.TOPICS))


def _state_of_run(selection: Selection, found: list[Position], live: bool) -> str:
    states = {each.state for each in found}
    elapsed = duration(selection.elapsed_ns)
    if Ending.RUNNING in states:
        return f"{'Running' if live else 'Had been running'} for {elapsed}"
    if Ending.UNFINISHED in states or not found:
        return f"Not finished after {elapsed}"
    if all(Ending(process.ending).by_itself for process in selection.processes):
        return f"The run has finished, after {elapsed}"
    return "The selected threads have ended"


def _show_groups(
    selection: Selection, screen: Screen, groups: list[Group], frames: Frames, room: int | None
) -> Iterator[Line]:
    """Short paths leave their share of the room to the longer ones."""
    titles = [_title(selection, screen, group, frames) for group in groups]
    spaced = room is None or sum(len(title) + 3 for title in titles) <= room
    left = None if room is None else room - sum(map(len, titles)) - (len(groups) if spaced else 1)
    paths = {}
    for done, index in enumerate(sorted(range(len(groups)), key=lambda index: len(groups[index].path))):
        path = frames(groups[index].path)
        paths[index] = path_lines(screen, path, len(path) if left is None else max(1, left // (len(groups) - done)))
        left = None if left is None else left - len(paths[index])
    for index, title in enumerate(titles):
        yield from [[]] * (spaced or not index)
        yield from [*title, *paths[index]]


def _title(selection: Selection, screen: Screen, group: Group, frames: Frames) -> list[Line]:
    members = group.members
    first = members[0]
    ends = Counter(without_templates(frames(member.path)[-1].name) for member in members if member.path)
    youngest, oldest = (duration(pick(member.age_ns for member in members)) for pick in (min, max))
    age = oldest if youngest == oldest else f"{youngest} to {oldest}"
    if first.in_call:
        doing = f"in {next(iter(ends)) if len(ends) == 1 else 'calls'} for {age}"
    elif first.probably_blocked:
        doing = f"{'' if first.path else 'never sampled, '}probably blocked for {age}"
    elif not first.path:
        doing = f"never sampled in {age}"
    elif first.state == ENDED:
        doing = f"last seen {age} before the end"
    else:
        doing = f"with a last sample {age} old"
    what = screen.clip(f"{count(len(members), 'thread')} {doing}", screen.width and screen.width * 3 // 4)
    who = _who(selection, [member.profile for member in members])
    if first.state == Ending.UNFINISHED and any(row.ending == Ending.RUNNING for row in selection.processes):
        who = f"unfinished {who}"
    who = screen.clip(f": {who}", screen.width and screen.width - cells(what))
    lines: list[Line] = [[Span(what, f"{BOLD} {WARNING}" if first.probably_blocked else BOLD), Span(who)]]

    if group.is_scattered:
        named = [f"{name} ({threads:,})" for name, threads in ends.most_common(NAMED_PLACES)]
        rest = f" and {len(ends) - NAMED_PLACES:,} more" if len(ends) > NAMED_PLACES else ""
        places = f"{INDENT}at {count(len({member.path for member in members}), 'place')}, in {', '.join(named)}{rest}"
        lines.append([Span(screen.clip(places, screen.width), DIM)])
    return lines


def _who(selection: Selection, profiles: list[ProfileRow]) -> str:
    """Leaves out what all selected threads have in common."""
    processes = [selection.database.processes[process] for process in sorted({row.process for row in profiles})]
    parts = [name_processes(processes)] if len(selection.processes) > 1 else []
    nodes = {process.node for process in processes}
    if len(nodes) == 1 and any(process.node not in nodes for process in selection.processes):
        parts[0] += f" on {processes[0].node}"
    if len(selection.profiles) > len(selection.processes) or not parts:
        threads = {profile.thread for profile in profiles}
        parts.append(f"thread{'s' * (len(threads) > 1)} {spell_numbers(threads)}")
    return ", ".join(parts)


def _notes(selection: Selection, found: list[Position], groups: list[Group], live: bool) -> Iterator[tuple[str, str]]:
    run = selection.database.manifest.run
    if found:
        yield "Ages", f"count to {'; '.join(_age_limits(found, live))}"
    if ended := len(selection.profiles) - len(found):
        over = [row for row in selection.processes if Ending(row.ending).by_itself]
        yield "Ended", count(ended, "thread") + (f", with all of {name_processes(over, brief=True)}" if over else "")
    if any(each.probably_blocked for each in found):
        if events.wraps_calls(run):
            yield "Blocked", "outside the wrapped calls; a path is that of the last sample"
        else:
            kinds = {row.kind for row in selection.database.functions}
            wrapped = " and ".join(name for kind, name in WRAPPED_CALLS.items() if kind in kinds)
            outside = f"outside {wrapped} calls; " if wrapped else ""
            yield "Blocked", f"{outside}a path is that of the last sample; `pyrun -e {REALTIME}` shows the call"
    if run.measures_part:
        yield "Part", events.describe_part(run)
    if any(group.is_scattered for group in groups):
        yield "More", "-n 0 shows every place"


def _age_limits(found: list[Position], live: bool) -> Iterator[str]:
    def latest_ns(state: str) -> int:
        return max(each.process.end_ns for each in found if each.state == state)

    def ago(state: str) -> str:
        return f"{duration(max(0, time.time_ns() - latest_ns(state)))} ago"

    states = {each.state for each in found}
    if Ending.RUNNING in states:
        yield "now" if live else f"when the database was built, {ago(Ending.RUNNING)}"
    if Ending.UNFINISHED in states:
        whose = "if unfinished, its process's" if len(states) > 1 else "each process's"
        cause = "it was killed, crashed or runs on another host"
        yield f"{whose} last sign of life (the latest {ago(Ending.UNFINISHED)}), since {cause}"
    if ENDED in states:
        yield "the end of each thread"
