"""`pyprof list`: the project's trials, from their manifests and headers alone."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime

from hpcscope.analysis.report.screen import BOLD, COMMAND, DIM, WARNING, Line, Screen, Span, cells
from hpcscope.analysis.report.table import Report
from hpcscope.analysis.report.units import count, duration, spell_bytes
from hpcscope.errors import HpcscopeError, printable
from hpcscope.runtime.setups import Setups
from hpcscope.runtime.trials.history import History, Trial, read_history
from hpcscope.runtime.trials.outcome import EXITED, RUNNING, Outcome, outcome_of
from hpcscope.runtime.trials.project import SETUPS_FILE, find_upwards

COLUMNS = (
    *("number", "command", "setup", "size", "started", "elapsed", "outcome", "exit_status"),
    *("revision", "modified", "note", "path"),
)
TITLES = ("Trial", "Started", "Time", "Size", "Outcome", "Set-up", "Revision", "Command")
RIGHT_ALIGNED = ("Trial", "Time", "Size")
GAP = "  "
SHORT_REVISION = 7
LONGEST_SETUP = 16
LEAST_COMMAND_WIDTH = 20


def trials_report(limit: int) -> Report:
    history = read_history()
    setups, mistakes = _setups(history)
    return Report(
        COLUMNS,
        lambda: map(_row, history.trials),
        lambda screen: _text(history, setups, screen, limit),
        notes=[f"warning: {mistake}" for mistake in mistakes],
    )


def _setups(history: History) -> tuple[list[str], list[str]]:
    """Their names and their mistakes, which are better found here than after a wait in the queue."""
    if not (path := find_upwards(SETUPS_FILE, str(history.project))):
        return [], []
    try:
        setups = Setups(path)
    except HpcscopeError as error:
        return [], [str(error)]
    return setups.names, setups.mistakes()


def _row(trial: Trial) -> list[object]:
    label, outcome = trial.label, outcome_of(trial)
    seconds = None if outcome.elapsed_ns is None else outcome.elapsed_ns / 1e9
    return [
        *(trial.number, shlex.join(trial.manifest.command), label.setup, outcome.recorded_bytes),
        *(trial.manifest.started, seconds, outcome.state, outcome.exit_status),
        *(label.revision, label.modified, label.note, str(trial.path)),
    ]


def _local_time(started: str) -> str:
    try:
        time = datetime.fromisoformat(started).astimezone()
    except (ValueError, OverflowError):
        return "-"
    return f"{time:%b %d %H:%M}" if time.year == datetime.now().year else f"{time:%Y-%m-%d}"


def _outcome(outcome: Outcome) -> Span:
    if outcome.state == EXITED and outcome.exit_status is not None:
        return Span(f"exit {outcome.exit_status}", WARNING if outcome.exit_status else "")
    return Span(outcome.state, COMMAND if outcome.state == RUNNING else WARNING)


def _cells(trial: Trial, screen: Screen) -> list[Span]:
    label, outcome = trial.label, outcome_of(trial)
    return [
        Span(str(trial.number or "-"), BOLD),
        Span(_local_time(trial.manifest.started)),
        Span("-" if outcome.elapsed_ns is None else duration(outcome.elapsed_ns)),
        Span(spell_bytes(outcome.recorded_bytes)),
        _outcome(outcome),
        Span(screen.clip(label.setup or "", screen.width and LONGEST_SETUP)),
        Span(printable((label.revision or "")[:SHORT_REVISION]) + "+" * bool(label.modified)),
    ]


def _table(trials: Sequence[Trial], screen: Screen) -> Iterator[Line]:
    rows = [_cells(trial, screen) for trial in trials]
    widths = {
        column: max(len(TITLES[column]), *(cells(span.text) for span in spans))
        for column, spans in enumerate(zip(*rows, strict=True))
        if any(span.text for span in spans)
    }
    indent = " " * (widths[0] + len(GAP))
    room = screen.width and screen.width - sum(width + len(GAP) for width in widths.values())
    commands = [shlex.join(trial.manifest.command) for trial in trials]
    is_cramped = room is not None and room < min(LEAST_COMMAND_WIDTH, max(map(cells, [TITLES[-1], *commands])))

    def aligned(row: Sequence[Span]) -> Iterator[Span]:
        for column, width in widths.items():
            text, style = row[column]
            padding = " " * (width - cells(text))
            yield Span((padding + text if TITLES[column] in RIGHT_ALIGNED else text + padding) + GAP, style)

    def below(text: str, style: str = "") -> Line:
        return [Span(screen.clip(indent + text, screen.width), style)]

    yield [*aligned([Span(title, BOLD) for title in TITLES]), Span("" if is_cramped else TITLES[-1], BOLD)]
    for trial, row, command in zip(trials, rows, commands, strict=True):
        yield [*aligned(row), Span("" if is_cramped else screen.clip(command, room))]
        if is_cramped:
            yield below(command)
        if trial.label.note:
            yield below(f"note: {trial.label.note}", DIM)
        if not trial.number:
            yield below(f"in {trial.path}", DIM)


def _text(history: History, setups: list[str], screen: Screen, limit: int) -> Iterator[Line]:
    shown = history.trials[-limit:]
    if shown:
        yield from _table(shown, screen)
    else:
        yield [Span(f"{history.project} has no trials; make one with `pyrun COMMAND`")]
    remarks = []
    if earlier := len(history.trials) - len(shown):
        remarks.append(f"{earlier:,} earlier; -n 0 shows all")
    if history.lost:
        remarks.append(f"Not shown: {count(len(history.lost), 'trial')} removed, moved away or damaged")
    if any(trial.label.modified for trial in shown):
        remarks.append("+ marks uncommitted changes; they are looked for only with -m or --note")
    if setups:
        remarks.append(f"Set-ups for pyrun -m: {', '.join(setups)}")
    for remark in remarks:
        yield [Span(remark, DIM)]
