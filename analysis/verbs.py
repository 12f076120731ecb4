"""Runs a verb: opens the source, selects from it, and prints."""

import contextlib
import importlib
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from hpcscope.analysis.arguments.verbs import VERBS
from hpcscope.analysis.database.derived import select_derived
from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.selection import Selection, select
from hpcscope.analysis.database.store import open_source
from hpcscope.analysis.database.team import Team, join_team
from hpcscope.analysis.diagnosis import trust
from hpcscope.analysis.formats.exporters import EXPORTERS
from hpcscope.analysis.formats.importers import IMPORTERS
from hpcscope.analysis.formats.output import STDOUT, file_output, folder_output
from hpcscope.analysis.report.gpu import gpu_report
from hpcscope.analysis.report.mpi import mpi_report
from hpcscope.analysis.report.scope import scope_lines, scope_options
from hpcscope.analysis.report.screen import Screen
from hpcscope.analysis.report.source import source_report
from hpcscope.analysis.report.table import Report, write_csv, write_json
from hpcscope.analysis.report.top import top_report
from hpcscope.analysis.report.tree import callers_report, tree_report
from hpcscope.analysis.report.where import where_report
from hpcscope.analysis.spelling import spell_ranges
from hpcscope.command import say
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.measurement import is_measurement

_tell = partial(say, "pyprof")


# These import late, since their analyses would add a tenth to the start of every other verb.
def _summary(selection: Selection, options: Namespace) -> Report:
    from hpcscope.analysis.report.summary import summary_report

    return summary_report(selection, _same_data(selection, options))


def _findings(selection: Selection, options: Namespace) -> Report:
    from hpcscope.analysis.report.findings import findings_report

    return findings_report(selection, _same_data(selection, options))


def _path(selection: Selection, options: Namespace) -> Report:
    from hpcscope.analysis.report.critical_path import Question, path_report

    question = Question(options.by, options.what_if or (), options.what_if_balanced)
    return path_report(selection, question, options.table, options.limit, is_csv=options.csv)


def _io(selection: Selection, options: Namespace) -> Report:
    from hpcscope.analysis.report.io import io_report

    return io_report(selection, options.table, options.limit, is_csv=options.csv)


def _memory(selection: Selection, options: Namespace) -> Report:
    from hpcscope.analysis.report.memory import memory_report

    return memory_report(selection, options.table, options.limit, is_csv=options.csv)


def _regions(selection: Selection, options: Namespace) -> Report:
    from hpcscope.analysis.report.regions import regions_report

    return regions_report(selection, options.limit)


def _cache(selection: Selection, options: Namespace) -> Report:
    from hpcscope.analysis.report.cache import report

    return report(selection, options)


def _score(selection: Selection, options: Namespace) -> Report:
    from hpcscope.analysis.report.score.report import database_score

    return database_score(selection, options.question)


_REPORTS: dict[str, Callable[[Selection, Namespace], Report]] = {
    "summary": _summary,
    "findings": _findings,
    "top": lambda selection, options: top_report(selection, options.derived, options.by, options.limit),
    "tree": lambda selection, options: tree_report(
        selection, options.derived, hot=options.hot, levels=options.depth, least_percent=options.min
    ),
    "callers": lambda selection, options: callers_report(
        selection, options.derived, options.operand, levels=options.depth, least_percent=options.min
    ),
    "source": lambda selection, options: source_report(
        selection, options.derived, options.operand, context=options.context, least_percent=options.min
    ),
    "mpi": lambda selection, options: mpi_report(selection, options.table, options.limit, is_csv=options.csv),
    "gpu": lambda selection, options: gpu_report(selection, options.table, options.limit, is_csv=options.csv),
    "io": _io,
    "memory": _memory,
    "regions": _regions,
    "path": _path,
    "score": _score,
    "cache": _cache,
    "where": lambda selection, options: where_report(
        selection, limit=options.limit, live=is_measurement(options.source)
    ),
}


def run_verb(options: Namespace) -> int:
    """Returns the exit status."""
    with join_team(_tell) as (leads, team):
        if not leads:
            return 0
        for message in options.trials_taken:
            _tell(message)
        status = 0
        if options.verb == "list":
            messages = _list(options)
        elif VERBS[options.verb].runs:
            messages, status = _answer_from_several(options, team)
        elif options.verb == "score" and (report := _score_without_database(options)):
            _print(report, None, options)
            messages = list(report.notes)
        else:
            messages = _answer_from_database(options, team)

    # After the report, where a long one does not scroll them away.
    sys.stdout.flush()
    for message in messages:
        _tell(message)
    return status


def _list(options: Namespace) -> list[str]:
    from hpcscope.analysis.report.trials import trials_report

    report = trials_report(options.limit)
    _print(report, None, options)
    return list(report.notes)


def _answer_from_several(options: Namespace, team: Team | None) -> tuple[list[str], int]:
    """The verb's module in report/ has `report(selections, options)`."""
    with contextlib.ExitStack() as cleanup:
        selections, warnings = [], []
        for name, source in zip(options.run_names, options.sources, strict=True):
            database = cleanup.enter_context(_open(source, options, team))
            try:
                selection = select(_restricted(database, options), options.metric, options.rank, options.thread)
            except HpcscopeError as error:
                raise HpcscopeError(f"{name}: {error}") from None
            selections.append(selection)
            warnings.append(trust.warnings(selection))
        report = importlib.import_module(f"{__package__}.report.{options.verb}").report(selections, options)
        _print(report, selections[-1].database, options)
    messages = [
        f"warning: {name}: {text}"
        for name, found in zip(options.run_names, warnings, strict=True)
        for text in trust.collapse([warning for warning in found if warning.topic not in report.needless_warnings])
    ]
    return [*messages, *report.notes], report.status


def _score_without_database(options: Namespace) -> Report | None:
    """Reads the filter before any slow work. A CUBE profile is scored as it is: a database loses Score-P's names."""
    from hpcscope.analysis.report.score.cube import cube_ledger, find_cube
    from hpcscope.analysis.report.score.report import Question, score_report

    options.question = Question.of(options)
    profile = find_cube(options.source)
    if profile and (options.output or options.structure or options.remaps):
        raise HpcscopeError(f"{profile} is scored without a database; leave out -o, -R and -S")
    return score_report(cube_ledger(profile, options.rank), options.question) if profile else None


def _open(source: Path, options: Namespace, team: Team | None) -> contextlib.AbstractContextManager[Database]:
    return open_source(
        source,
        output=None if options.verb == "export" else options.output,
        jobs=options.jobs,
        structure_files=options.structure or (),
        remaps=options.remaps or (),
        team=team,
        importers=IMPORTERS,
        tell=_tell,
    )


def _answer_from_database(options: Namespace, team: Team | None) -> list[str]:
    with _open(options.source, options, team) as database:
        try:
            return _answer(database, options)
        except HpcscopeError as error:
            # The metric, rank or function that was asked for may be just what the damage took.
            if damage := trust.collapse(trust.damage(database)):
                raise HpcscopeError(f"{error} ({damage[0]})") from None
            raise


def _restricted(database: Database, options: Namespace) -> Database:
    if options.region is None and options.start is None and options.end is None:
        return database
    if options.verb == "where":
        raise HpcscopeError("where shows only the last place of each thread; leave out --region, --from and --to")
    from hpcscope.analysis.database.restriction import restricted

    return restricted(database, options.region, options.start, options.end)


def _answer(database: Database, options: Namespace) -> list[str]:
    """Prints the report or writes the export, and returns what belongs on stderr."""
    database = _restricted(database, options)
    wanted = getattr(options, "derive", None) or (), options.metric, options.rank, options.thread
    selection, options.derived = select_derived(database, *wanted, can_order=options.verb == "top")
    # The summary holds its own.
    warnings = [] if options.verb == "summary" else trust.warnings(selection)
    notes: Sequence[str] = ()
    if options.verb == "export":
        notes = _export(selection, options)
    else:
        report = _REPORTS[options.verb](selection, options)
        _print(report, database, options)
        notes = report.notes
        warnings = [warning for warning in warnings if warning.topic not in report.needless_warnings]
    if options.verb == "export" or options.json or options.csv:
        notes = [*notes, *database.caveats()]
    return [*(f"warning: {warning}" for warning in trust.collapse(warnings)), *notes]


def _export(selection: Selection, options: Namespace) -> Sequence[str]:
    exporter = EXPORTERS[options.format]
    name = options.source.resolve().name.removesuffix("-measurements")
    path = options.output or (STDOUT if exporter.suffix is None else Path(name + exporter.suffix))
    if path.exists() and options.source.resolve().is_relative_to(path.resolve()):
        raise HpcscopeError(f"the export would replace its own source, {options.source}; give -o another name")
    with (
        folder_output(path, exporter.contents, force=options.force)
        if exporter.contents
        else file_output(path, force=options.force)
    ) as draft:
        notes = exporter.write(selection, draft)
    return notes if options.output or path == STDOUT else [*notes, f"wrote {path}"]


def _print(report: Report, database: Database | None, options: Namespace) -> None:
    if options.json:
        write_json(report)
    elif options.csv:
        write_csv(report)
    else:
        screen = Screen()
        # The summary has to make room for them.
        screen.show([] if options.verb == "summary" or database is None else scope_lines(database, screen))
        screen.show(report.text(screen))


def _same_data(selection: Selection, options: Namespace) -> list[str]:
    path = str(options.output or options.source)
    arguments = [f"./{path}" if path.startswith("-") else path]
    for file in () if options.output else options.structure or ():
        arguments += ["-S", str(file)]
    if options.metric:
        arguments += ["--metric", options.metric]
    for flag, ranges in (("--rank", options.rank), ("--thread", options.thread)):
        if ranges:
            arguments += [flag, spell_ranges(ranges)]
    return [*arguments, *scope_options(selection.database.scope)]
