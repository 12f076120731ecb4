"""Who waited for whom, what is to blame, the critical path, and what a change would gain. docs/path.md has the method.

`lanes` lays all threads and streams end to end on one axis. `timeline` says what ran at each position of it, and
`graph` who could have waited for whom; `mpi`, `openmp`, `gpu` and `lives` supply its needs. `critical`, `blame` and
`replay` work on those two alone. `analysis` is the entry.
"""
