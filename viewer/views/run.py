"""The facts about the run that all views use."""

import os
import shlex

from hpcscope.analysis.database.tracing import tracer
from hpcscope.analysis.report.scope import describe_scope
from hpcscope.viewer.routes import offered
from hpcscope.viewer.session import Answer, Question, Session, Stored, View


def _run(session: Session, _: Question) -> Answer:
    database = session.database
    run = database.manifest.run
    # The command may be a launcher's.
    program = next((process.commands[-1] for process in database.processes if process.commands), run.command)
    return {
        "command": shlex.join(run.command),
        "program": os.path.basename(program[0]) if program else "",
        "scope": database.scope and describe_scope(database.scope),
        "views": offered(session),
        "has_trace": run.trace,
        "tracer": tracer(database),
    }


VIEW = View({"run": _run}, lambda session: [Stored("run", {}, _run(session, {}))])
