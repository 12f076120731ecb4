! Copies numbers from the standard input to a file, and from there to the standard output.
program streams
  implicit none
  integer :: number, status
  open (10, file="data")
  do
    read (*, *, iostat=status) number
    if (status /= 0) exit
    write (10, "(i0)") number
  end do
  close (10)
  open (10, file="data")
  do
    read (10, *, iostat=status) number
    if (status /= 0) exit
    write (*, "(i0)") number
  end do
end program
