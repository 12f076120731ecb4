! A few calls of each kind on two ranks, through the binding that is named by a macro. ring.py does the same.
program ring
#if defined(MPI_F08)
  use mpi_f08
#elif defined(MPI_MODULE)
  use mpi
#endif
  implicit none
#if defined(MPI_F08)
  type(MPI_Request) :: requests(2)
  type(MPI_Comm) :: reversed
#else
#if defined(MPIF_H)
  include 'mpif.h'
#endif
  integer :: requests(2), reversed
#endif
  integer :: rank, error, round
  double precision :: outgoing(100), incoming(100)

  outgoing = 1
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed, error)
  do round = 1, 5
    call MPI_Irecv(incoming, 100, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, round, reversed, requests(1), error)
    call MPI_Isend(outgoing, round, MPI_DOUBLE_PRECISION, rank, round, reversed, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  end do
  call MPI_Sendrecv(outgoing, 7, MPI_DOUBLE_PRECISION, 1 - rank, 0, incoming, 100, MPI_DOUBLE_PRECISION, 1 - rank, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, incoming, 3, MPI_DOUBLE_PRECISION, reversed, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Comm_free(reversed, error)
  call MPI_Finalize(error)
end program
