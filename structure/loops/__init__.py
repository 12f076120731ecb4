"""Loop nests from machine code. docs/loops.md describes the method."""
