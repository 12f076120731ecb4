"""Imports OTF2 traces, as Score-P writes them, and exports ours. docs/otf2.md says what becomes of each record."""
