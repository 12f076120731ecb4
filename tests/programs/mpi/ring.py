"""What ring.F90 does, through mpi4py."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
rank = world.rank
outgoing, incoming = array("d", [1] * 100), array("d", [0] * 100)
backwards = world.Split(0, -rank)
for count in range(1, 6):
    MPI.Request.Waitall([backwards.Irecv(incoming, tag=count), backwards.Isend([outgoing, count], rank, count)])
world.Sendrecv([outgoing, 7], 1 - rank, 0, incoming, 1 - rank, 0)
backwards.Allgather(MPI.IN_PLACE, [incoming, 3])
world.Barrier()
backwards.Free()
