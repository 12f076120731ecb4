"""Loops' operations and bytes, and the limits that a machine sets them. docs/roofline.md explains the model."""
