! Public, private, contained and external procedures.
module heat
  implicit none
  private
  public :: relax
contains
  pure real function average(left, right)
    real, intent(in) :: left, right
    average = (left + right) / 2
  end function

  subroutine relax(cells)
    real, intent(inout) :: cells(:)
    integer :: i
    do i = 2, size(cells) - 1
      cells(i) = average(cells(i - 1), cells(i + 1))
    end do
  end subroutine
end module

subroutine show(value)
  real, intent(in) :: value
  print *, value
end subroutine

program diffuse
  use heat
  implicit none
  real, allocatable :: cells(:)
  allocate (cells(100 + command_argument_count()))
  call warm()
  call relax(cells)
  call show(sum(cells))
contains
  subroutine warm()
    call random_number(cells)
  end subroutine
end program
