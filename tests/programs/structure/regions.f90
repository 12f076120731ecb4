! OpenMP regions in a module procedure and in an external one.
module heat
contains
  subroutine relax(cells, count)
    integer :: count, i
    real :: cells(count)
    !$omp parallel do
    do i = 1, count
      cells(i) = cells(i) / 2
    end do
  end subroutine
end module

subroutine warm(cells, count)
  integer :: count, i
  real :: cells(count)
  !$omp parallel do
  do i = 1, count
    cells(i) = cells(i) + 1
  end do
end subroutine
