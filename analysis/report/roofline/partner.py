"""Completes a lone run, which has time or counts, with the latest trial that has the other."""

from collections.abc import Callable, Sequence

from hpcscope.analysis.database.selection import Numbers, select
from hpcscope.analysis.database.store import open_source
from hpcscope.analysis.diagnosis.roofline.loops import Run
from hpcscope.analysis.diagnosis.roofline.quantities import Quantity, recipes
from hpcscope.errors import HpcscopeError
from hpcscope.runtime.events import CACHE
from hpcscope.runtime.trials.history import Trial, read_history

NEEDED = (Quantity.TIME, Quantity.OPERATIONS, Quantity.FETCHED)


def with_partner(
    runs: Sequence[Run], tell: Callable[[str], None], ranks: Numbers | None = None, threads: Numbers | None = None
) -> Sequence[Run]:
    run = runs[0]
    lacking = set(NEEDED) - run.recipes.keys()
    if runs[1:] or not lacking or run.database.scope:
        return runs
    own = run.database.manifest.run
    try:
        for trial in reversed(read_history().trials):
            is_same = (trial.manifest.command, trial.manifest.working_directory) == (own.command, own.working_directory)
            if is_same and trial.manifest != own and lacking <= _offers(trial):
                what = "time" if Quantity.TIME in lacking else "counts"
                title = f"trial {trial.number}, " if trial.number else ""
                tell(f"taking the {what} from {title}{trial.path}, the latest run of the same command that can give it")
                with open_source(trial.path, tell=tell) as database:
                    return [run, Run(str(trial.path), select(database, None, ranks, threads))]
    except HpcscopeError as error:
        tell(f"no other trial is used: {error}")
    return runs


def _offers(trial: Trial) -> set[Quantity]:
    events = [event["name"] for event in trial.manifest.events]
    return {Quantity.OPERATIONS, Quantity.FETCHED} if CACHE in events else set(recipes(events))
