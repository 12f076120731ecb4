"""The overview, and the facts about the run that all views use."""

import os
import shlex

from hpcscope.viewer.session import Answer, Question, Session, Stored, View


def _run(session: Session, _: Question) -> Answer:
    run = session.database.manifest.run
    return {
        "command": shlex.join(run.command),
        "program": os.path.basename(run.command[0]) if run.command else "",
        "source": session.source,
        "has_trace": run.trace,
    }


_ROUTES = {"run": _run}
VIEW = View(_ROUTES, lambda session: (Stored(name, {}, route(session, {})) for name, route in _ROUTES.items()))
