"""How a program's time changes with its size, and which code answers for it. docs/scaling.md has the method."""
