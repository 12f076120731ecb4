"""pyviewer: a small server and one page."""
