! Walks over matrices along and across their columns, with each kind of array that Fortran has.
module kernels
  implicit none
  real(8), allocatable :: held(:, :)
contains
  subroutine explicit_across(a, m, n, total)
    integer :: m, n, i, j
    real(8) :: a(m, n), total
    do i = 1, m
      do j = 1, n
        total = total + a(i, j)
      end do
    end do
  end subroutine

  subroutine explicit_along(a, m, n, total)
    integer :: m, n, i, j
    real(8) :: a(m, n), total
    do j = 1, n
      do i = 1, m
        total = total + a(i, j)
      end do
    end do
  end subroutine

  subroutine assumed_across(a, total)
    real(8) :: a(:, :), total
    integer :: i, j
    do i = 1, size(a, 1)
      do j = 1, size(a, 2)
        total = total + a(i, j)
      end do
    end do
  end subroutine

  subroutine assumed_along(a, total)
    real(8) :: a(:, :), total
    integer :: i, j
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        total = total + a(i, j)
      end do
    end do
  end subroutine

  subroutine allocatable_across(total)
    real(8) :: total
    integer :: i, j
    do i = 1, size(held, 1)
      do j = 1, size(held, 2)
        total = total + held(i, j)
      end do
    end do
  end subroutine

  subroutine multiply_ijk(a, b, c, m, n)
    integer :: m, n, i, j, k
    real(8) :: a(m, n), b(n, 2), c(m, 2)
    do j = 1, 2
      do i = 1, m
        do k = 1, n
          c(i, j) = c(i, j) + a(i, k) * b(k, j)
        end do
      end do
    end do
  end subroutine

  subroutine multiply_jki(a, b, c, m, n)
    integer :: m, n, i, j, k
    real(8) :: a(m, n), b(n, 2), c(m, 2)
    do j = 1, 2
      do k = 1, n
        do i = 1, m
          c(i, j) = c(i, j) + a(i, k) * b(k, j)
        end do
      end do
    end do
  end subroutine
end module

program patterns
  use kernels
  implicit none
  integer :: m, n
  real(8) :: total
  real(8), allocatable :: b(:, :), c(:, :)
  m = 40 + command_argument_count()
  n = 50 * m
  allocate (held(m, n), b(n, 2), c(m, 2))
  held = 1
  b = 1
  c = 0
  total = 0
  call explicit_across(held, m, n, total)
  call explicit_along(held, m, n, total)
  call assumed_across(held, total)
  call assumed_along(held, total)
  call allocatable_across(total)
  call multiply_ijk(held, b, c, m, n)
  call multiply_jki(held, b, c, m, n)
  print *, total, c(1, 1)
end program
