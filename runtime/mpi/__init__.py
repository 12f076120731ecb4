"""What the reader makes of the records of MPI calls."""
