"""The views, and their routes."""

from hpcscope.viewer.views import overview, profile, trace

VIEWS = (overview.VIEW, profile.VIEW, trace.VIEW)
ROUTES = {name: route for view in VIEWS for name, route in view.routes.items()}
