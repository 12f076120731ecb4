"""The trace view.

`loading` makes a track (`tracks`) of each of the `rows`, and `pictures` samples them. `frames` names what is in a
picture, `regions` adds bands, and `overlays` the causes of waiting. An HTML file gets a `reduction` of all this, which
the page samples.
"""

from collections.abc import Iterator

from hpcscope.errors import HpcscopeError
from hpcscope.viewer.session import Answer, Question, Session, Stored, View
from hpcscope.viewer.views.heap import has_heap
from hpcscope.viewer.views.trace.frames import FAMILIES
from hpcscope.viewer.views.trace.overlays import MOST_LINKS_DRAWN, OVERLAYS, refusal
from hpcscope.viewer.views.trace.pictures import Trace, Window, has_trace
from hpcscope.viewer.views.trace.reduction import reduced
from hpcscope.viewer.views.trace.regions import Bands, has_bands

BANDS = "regions"
MOST_STORED_RECORDS = 500_000  # of the trace, and of each overlay
MOST_STORED_LINKS = 20_000


def _outline(session: Session, _: Question) -> Answer:
    if not has_trace(session):
        return {"rows": [], "was_traced": session.database.manifest.run.trace}
    trace = session.shared(Trace)
    return {
        "rows": trace.rows.described(),
        "surveyed": trace.surveyed,
        "first_ns": trace.rows.first_ns,
        "span_ns": trace.rows.span_ns,
        "records": len(trace.loader.samples) + trace.loader.exact_records,
        "period_ns": 0 if session.database.manifest.has_exact_trace else trace.loader.period_ns,
        "has_waits": trace.loader.has_waits,
        "has_links": trace.loader.has_links,
        "bands": session.shared(Bands).described() if has_bands(session) else None,
        "has_heap": has_heap(session),
        "families": FAMILIES,
        "most_links": MOST_LINKS_DRAWN,
        "refusal": refusal(session),
    }


def _picture(session: Session, question: Question) -> Answer:
    trace = session.shared(Trace)
    cells, frames = trace.frames.numbered(Window.asked(question, trace.rows).cells(trace.loader.track))
    return {"cells": cells, "frames": frames}


def _overlay(session: Session, question: Question) -> Answer:
    window = Window.asked(question, session.shared(Trace).rows)
    if question.get("name") == BANDS:
        return {"cells": window.cells(session.shared(Bands).track)}
    if question.get("name") not in OVERLAYS:
        raise HpcscopeError(f"name must be one of {', '.join([*OVERLAYS, BANDS])}")
    track_of, links, facts = session.shared(OVERLAYS[question["name"]])
    return facts | {"cells": track_of and window.cells(track_of), "links": links.within(window)}


def _read_ahead(session: Session, _: Question) -> Answer:
    session.shared(Trace).loader.read_ahead()
    return {}


def _store(session: Session) -> Iterator[Stored]:
    yield Stored("trace", {}, _outline(session, {}))
    if not has_trace(session):
        return
    trace = session.shared(Trace)
    steps = reduced(trace.rows, trace.loader.track, MOST_STORED_RECORDS)
    steps["value"], frames = trace.frames.numbered(steps["value"])
    yield Stored("trace/stored", {}, {"steps": steps, "frames": frames, "most_records": MOST_STORED_RECORDS})
    if has_bands(session):
        steps = reduced(trace.rows, session.shared(Bands).track, MOST_STORED_RECORDS)
        yield Stored("trace/stored", {"name": BANDS}, {"steps": steps})
    for name, make in () if refusal(session) else OVERLAYS.items():
        track_of, links, facts = session.shared(make)
        answer = {
            "steps": track_of and reduced(trace.rows, track_of, MOST_STORED_RECORDS),
            "links": {key: column[:MOST_STORED_LINKS] for key, column in links._asdict().items()},
            "links_left_out": max(len(links.to_ns) - MOST_STORED_LINKS, 0),
        }
        yield Stored("trace/stored", {"name": name}, facts | answer)


VIEW = View(
    {"trace": _outline, "trace/picture": _picture, "trace/overlay": _overlay, "trace/read-ahead": _read_ahead}, _store
)
