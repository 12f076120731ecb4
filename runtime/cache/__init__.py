"""pyrun -e CACHE: runs programs under Valgrind's cache simulation, and reads what it counted."""
