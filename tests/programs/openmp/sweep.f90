module field
  implicit none
contains
  subroutine relax(total)
    real(8), intent(inout) :: total
    integer :: i, j
    !$omp parallel do num_threads(2) private(j) reduction(+:total)
    do i = 1, 2
      do j = 1, 10000000
        total = total + sin(real(i + j, 8))
      end do
    end do
  end subroutine
end module

program sweep
  use field
  implicit none
  real(8) :: total = 0
  call relax(total)
  print '(f8.3)', total
end program
