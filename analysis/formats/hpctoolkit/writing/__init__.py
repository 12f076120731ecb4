"""Writes the files of a database."""
