"""Says what a report is restricted to."""

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.scope import Scope
from hpcscope.analysis.report.layout import paragraph
from hpcscope.analysis.report.screen import Line, Screen


def _seconds(nanoseconds: int) -> str:
    return f"{nanoseconds // 10**9}.{nanoseconds % 10**9:09}".rstrip("0").rstrip(".")


def describe_scope(scope: Scope) -> str:
    parts = [] if scope.region is None else [f"region {scope.region}"]
    if scope.has_interval:
        start = f"{_seconds(scope.start_ns)} s" if scope.start_ns else "the start"
        parts.append(f"from {start} to {'the end' if scope.end_ns is None else f'{_seconds(scope.end_ns)} s'}")
    return ", ".join(parts)


def scope_options(scope: Scope | None) -> list[str]:
    if scope is None:
        return []
    name = scope.region
    words = [] if name is None else [f"--region={name}"] if name.startswith("-") else ["--region", name]
    for flag, nanoseconds in (("--from", scope.start_ns), ("--to", scope.end_ns)):
        words += [] if nanoseconds is None else [flag, _seconds(nanoseconds)]
    return words


def scope_lines(database: Database, screen: Screen) -> list[Line]:
    if database.scope is None:
        return []
    return paragraph(screen, "Only", "; ".join([describe_scope(database.scope), *database.caveats()]))


def scope_noun(database: Database) -> str:
    return "the run" if database.scope is None else "the interval" if database.scope.region is None else "the region"
