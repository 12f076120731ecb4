! Loops whose own tests get no line from the compiler, or are gone. loops.c explains the comments.
subroutine add(n, x, y)
  real(8) :: x(0:n), y(0:n)
  do i = 0, n - 1 ! loop add
    y(i) = y(i) + 2 * x(i)
  end do
end

subroutine slope(n, x, y)
  real(8) :: x(0:n), y(0:n)
  do i = 1, n - 2 ! loop slope
    y(i) = x(i + 1) - x(i - 1)
  end do
end

subroutine square(n, m, a, b)
  real(8) :: a(n, n), b(n, n), twice
  do j = 1, n ! loop columns
    do i = 1, m ! loop columns/rows
      twice = 2 * a(i, j)
      a(i, j) = twice + 1
      b(i, j) = twice * twice
    end do
  end do
end

subroutine forces(n, x, f)
  real(8) :: x(n), f(n)
  do i = 1, n ! loop bodies
    do j = i + 1, n ! loop bodies/partners
      f(i) = f(i) + x(i) - x(j)
      f(j) = f(j) - x(i) + x(j) ! in bodies/partners
    end do
  end do
end

subroutine by_array(n, a, b)
  real :: a(n, n), b(n, n)
  do j = 1, n ! loop slices
    factor = a(1, j)
    a(:, j) = factor * b(:, j) ! loop slices/whole
  end do
end

program main
end program
