module physics
contains
    subroutine step(total, n)
        integer, volatile :: total
        integer :: n
        real, volatile :: work(n)
        work = 1
        total = total + int(work(n))
    end subroutine
end module

program simulate
    use physics
    integer, volatile :: total = 0
    do i = 1, 40
        call step(total, i)
    end do
end program
