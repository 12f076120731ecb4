"""The views, and their routes. Each is imported when first wanted, so that none waits for another's analyses."""

import importlib
import re

from hpcscope.viewer.session import Route, Session, View, having

# The first word of a route is the name of its view.
VIEWS = ("run", "overview", "profile", "trace", "heap", "compare", "cache", "roofline")


def view_named(name: str) -> View:
    view: View = importlib.import_module(f"hpcscope.viewer.views.{name}").VIEW
    return view


def offered(session: Session) -> list[str]:
    """The views that only some sources have, and that these have."""
    is_simulated = having(session, "CACHE:ACCESSES") is not None
    wanted = {"compare": session.before is not None, "cache": is_simulated, "roofline": is_simulated}
    return [name for name, is_wanted in wanted.items() if is_wanted]


def route_named(name: str) -> Route | None:
    view = re.split("[-/]", name)[0]
    return view_named(view).routes.get(name) if view in VIEWS else None
