"""Smooths a grid that two ranks share, with numpy and mpi4py."""

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
other = 1 - world.rank


def exchange(grid):
    world.Sendrecv(grid[1], other, recvbuf=grid[-1], source=other)  # upwards
    world.Sendrecv(grid[-2, :100], other, recvbuf=grid[0, :100], source=other)  # downwards


def smooth(grid):
    grid[1:-1] = np.sqrt(grid[:-2] * grid[2:])


def main():
    grid = np.ones((1000, 1000))
    for _ in range(100):
        exchange(grid)
        smooth(grid)
    world.Allreduce(MPI.IN_PLACE, grid[1])


main()
