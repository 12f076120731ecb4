"""Reads a database that may come from anyone."""
