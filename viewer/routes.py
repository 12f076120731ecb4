"""The views, and their routes. Each is imported when first wanted, so that none waits for another's analyses."""

import importlib
import re

from hpcscope.analysis.diagnosis.roofline.quantities import Quantity, is_simulated, recipes
from hpcscope.viewer.session import Route, Session, View

# The first word of a route is the name of its view.
VIEWS = ("run", "overview", "profile", "trace", "heap", "compare", "cache", "roofline")


def view_named(name: str) -> View:
    view: View = importlib.import_module(f"hpcscope.viewer.views.{name}").VIEW
    return view


def offered(session: Session) -> list[str]:
    """The views that only some sources have, and that these have."""
    metrics = [[row.name for row in one.database.metrics] for one in (session, session.before) if one]
    simulated = list(map(is_simulated, metrics))
    wanted = {
        # A simulated run and a sampled one have no metric in common.
        "compare": simulated in ([True, True], [False, False]),
        "cache": any(simulated),
        "roofline": any(Quantity.OPERATIONS in recipes(names) for names in metrics),
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]


def route_named(name: str) -> Route | None:
    view = re.split("[-/]", name)[0]
    return view_named(view).routes.get(name) if view in VIEWS else None
