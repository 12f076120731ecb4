! Known loop nests. loops.c explains the comments.
module stencil
  implicit none
contains
  subroutine relax(new, old, n, steps)
    integer, intent(in) :: n, steps
    real(8), intent(inout) :: new(n, n), old(n, n)
    integer :: i, j, step
    do step = 1, steps ! loop steps
      do j = 2, n - 1 ! loop steps/columns
        do i = 2, n - 1 ! loop steps/columns/rows
          new(i, j) = 0.5d0 * (old(i - 1, j) + old(i + 1, j)) ! in steps/columns/rows
        end do
      end do
      do while (new(2, 2) > 1) ! loop steps/damp
        new(2, 2) = sqrt(new(2, 2)) ! in steps/damp
      end do
      call random_number(old(1, 1)) ! in steps
    end do
  end subroutine
end module

program main
end program
