! Lets a Fortran program name its regions, and choose which part of its run hpcscope measures. BSD-3-Clause.
!
! Compile this file with your own. Without pyrun the calls do nothing. They are those of hpcscope.h, and are looked up
! with dlsym, which needs -ldl before glibc 2.34.
module hpcscope
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: hpcscope_start, hpcscope_stop, hpcscope_region_begin, hpcscope_region_end

  integer, parameter :: longest_name = 255

  ! Threads that look one up at once all store the same.
  type :: shim_call
    type(c_funptr) :: address = c_null_funptr
    logical :: is_known = .false.
  end type
  type(shim_call), volatile, save :: start_call, stop_call, begin_call, end_call

  interface
    type(c_funptr) function dlsym(library, symbol) bind(c, name="dlsym")
      import
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: symbol(*)
    end function
  end interface

  abstract interface
    subroutine without_name() bind(c)
    end subroutine
    subroutine with_name(name) bind(c)
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
  end interface

contains

  recursive subroutine hpcscope_start()
    call switch(address_of(start_call, "hpcscope_measurement_start" // c_null_char))
  end subroutine

  recursive subroutine hpcscope_stop()
    call switch(address_of(stop_call, "hpcscope_measurement_stop" // c_null_char))
  end subroutine

  ! Blanks at the end of a name do not count.
  recursive subroutine hpcscope_region_begin(name)
    character(*), intent(in) :: name
    call mark(address_of(begin_call, "hpcscope_measurement_region_begin" // c_null_char), name)
  end subroutine

  recursive subroutine hpcscope_region_end(name)
    character(*), intent(in) :: name
    call mark(address_of(end_call, "hpcscope_measurement_region_end" // c_null_char), name)
  end subroutine

  recursive type(c_funptr) function address_of(known, symbol)
    type(shim_call), volatile :: known
    character(*, kind=c_char), intent(in) :: symbol
    if (.not. known%is_known) then
      known%address = dlsym(c_null_ptr, symbol)
      known%is_known = .true.
    end if
    address_of = known%address
  end function

  recursive subroutine switch(address)
    type(c_funptr), intent(in) :: address
    procedure(without_name), pointer :: shim
    if (.not. c_associated(address)) return
    call c_f_procpointer(address, shim)
    call shim()
  end subroutine

  recursive subroutine mark(address, name)
    type(c_funptr), intent(in) :: address
    character(*), intent(in) :: name
    procedure(with_name), pointer :: shim
    character(longest_name + 1, kind=c_char) :: closed
    integer :: length
    if (.not. c_associated(address)) return
    length = min(len_trim(name), longest_name)
    closed(:length) = name(:length)
    closed(length + 1:length + 1) = c_null_char
    call c_f_procpointer(address, shim)
    call shim(closed)
  end subroutine
end module
