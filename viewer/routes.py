"""The views, and their routes. Each is imported when first wanted, so that none waits for another's analyses."""

import importlib
import re

from hpcscope.viewer.session import Route, View

# The first word of a route is the name of its view.
VIEWS = ("run", "overview", "profile", "trace", "heap")


def view_named(name: str) -> View:
    view: View = importlib.import_module(f"hpcscope.viewer.views.{name}").VIEW
    return view


def route_named(name: str) -> Route | None:
    view = re.split("[-/]", name)[0]
    return view_named(view).routes.get(name) if view in VIEWS else None
