program phases
  use hpcscope
  implicit none
  character(20) :: padded = "sweep"
  integer :: step
  do step = 1, 3
    call hpcscope_region_begin(padded)
    call hpcscope_region_end("sweep")
  end do
  call hpcscope_stop()
  call hpcscope_region_begin("unseen")
  call hpcscope_region_end("unseen")
  call hpcscope_start()
  call hpcscope_region_begin(repeat("x", 300))
  call hpcscope_region_end(repeat("x", 300))
  print "(a)", "done"
end program
