"""The Python API behind `hpcscope.open`. docs/api.md is its manual."""
