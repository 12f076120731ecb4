! Spends 60% in one module procedure and 40% in another.
module solver
  implicit none
  real(8), volatile :: total = 0
contains
  subroutine assemble()
    call burn(0.9d0)
  end subroutine

  subroutine factorise()
    call burn(0.6d0)
  end subroutine

  subroutine burn(seconds)
    real(8), intent(in) :: seconds
    real(8) :: start, now
    integer :: i
    call cpu_time(start)
    now = start
    do while (now - start < seconds)
      do i = 1, 100000
        total = total + i
      end do
      call cpu_time(now)
    end do
  end subroutine
end module

program split
  use solver
  implicit none
  real(8) :: seconds
  call assemble()
  call factorise()
  call cpu_time(seconds)
  print *, seconds
end program
