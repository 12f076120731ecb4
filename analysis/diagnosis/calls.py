"""Explains a run with -e CALLS that counted nothing."""

from hpcscope.analysis.database.reader import Database
from hpcscope.analysis.database.schema import WarningRow
from hpcscope.runtime.events import CALLS

HOW_TO_BUILD = (
    f"{CALLS} counted nothing; compile the program with -finstrument-functions, or with clang's "
    "-finstrument-functions-after-inlining"
)


def warnings(database: Database) -> list[WarningRow]:
    asked = [event for event in database.manifest.run.events if event["name"] == CALLS]
    if not asked or any(metric.name == CALLS for metric in database.whole.metrics):
        return []
    hint = ", and check that the filter does not exclude every function" if asked[0].get("filtered") else ""
    return [WarningRow(CALLS, HOW_TO_BUILD + hint)]
