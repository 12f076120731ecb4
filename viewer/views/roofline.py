"""The roofline view: the loops, their roofs and their sources, in one answer."""

from collections.abc import Iterator
from functools import partial

from hpcscope.analysis.database.trees import NONE
from hpcscope.analysis.diagnosis.roofline.loops import Run
from hpcscope.analysis.diagnosis.roofline.model import Point, Roofline, roofline
from hpcscope.analysis.report.roofline.notes import gaps, provenance, roof_lines, warnings
from hpcscope.analysis.report.roofline.partner import with_partner
from hpcscope.analysis.report.roofline.rows import loop_grid, place_of
from hpcscope.command import say
from hpcscope.viewer.routes import offered
from hpcscope.viewer.session import Answer, Question, Session, Stored, View, whole_number
from hpcscope.viewer.views import profile_source

MOST_LOOPS = 40


def _roofline(session: Session) -> Roofline:
    runs = [Run(one.arguments[0], one.whole) for one in (session.before, session) if one]
    return roofline(with_partner(runs, partial(say, "pyviewer")))


def _loops(session: Session, _: Question) -> Answer:
    found = session.shared(_roofline)
    shown = found._replace(points=found.points[:MOST_LOOPS])
    loops = [
        row | {"title": place_of(point).title, **_whereabouts(session, found, point)}
        for row, point in zip(loop_grid(shown).documents(), shown.points, strict=True)
    ]
    return {
        "loops": loops,
        "more": len(found.points) - len(loops),
        "roofs": [roofs._asdict() for roofs in found.peaks.roofs] if found.peaks else [],
        "about": [provenance(found), *roof_lines(found)],
        "warnings": [*warnings(found), *gaps(found)],
    }


def _whereabouts(session: Session, found: Roofline, point: Point) -> Answer:
    database, contexts = point.run.database, point.run.database.contexts
    file = int(contexts.file[point.context])
    inside = slice(point.context, contexts.end[point.context])
    is_own = (contexts.file[inside] == file) & (contexts.function[inside] == contexts.function[point.context])
    run = next(number for number, one in enumerate(found.runs) if one is point.run)
    return {
        # The profile view shows only the second source.
        "context": point.context if database is session.database else None,
        "source": None if file == NONE else {"run": str(run), "file": str(file)},
        "source_state": None if file == NONE else database.files[file].state,
        "last_line": int(contexts.line[inside][is_own].max()),
    }


def _source(session: Session, question: Question) -> Answer:
    runs = session.shared(_roofline).runs
    database = runs[whole_number(question, "run", range(len(runs)))].database
    return profile_source.source(database, whole_number(question, "file", range(len(database.files))))


def _store(session: Session) -> Iterator[Stored]:
    if "roofline" in offered(session):
        answer = _loops(session, {})
        yield Stored("roofline", {}, answer)
        questions = {tuple(source.values()): source for loop in answer["loops"] if (source := loop["source"])}
        yield from (Stored("roofline-source", one, _source(session, one)) for one in questions.values())


VIEW = View({"roofline": _loops, "roofline-source": _source}, _store)
