! Loops in the style of weather, plasma and transport codes. The first argument names one, and it runs until killed.
program kernels
  implicit none
  character(20) :: name
  real(8), volatile :: answer

  call get_command_argument(1, name)
  do
    select case (name)
    case ('shallow-water'); answer = shallow_water()
    case ('plasma'); answer = plasma()
    case ('integral'); answer = integral()
    case default; error stop 'name shallow-water, plasma or integral'
    end select
  end do

contains

  real(8) function shallow_water()
    integer, parameter :: n = 200
    real(8), save :: h(0:n + 1, 0:n + 1), u(0:n, n), v(n, 0:n)
    integer :: step
    call random_number(h)
    u = 0; v = 0
    do step = 1, 2000
      u = 0.999d0*u - 0.1d0*(h(1:, 1:n) - h(:n, 1:n))
      v = 0.999d0*v - 0.1d0*(h(1:n, 1:) - h(1:n, :n))
      h(1:n, 1:n) = h(1:n, 1:n) - 0.1d0*(u(1:, :) - u(:n - 1, :) + v(:, 1:) - v(:, :n - 1))
    end do
    shallow_water = sum(h)
  end function

  real(8) function plasma()
    integer, parameter :: n = 50000, cells = 256
    real(8), save :: x(n), v(n), field(0:cells)
    integer :: step, i
    call random_number(x)
    v = sin(40*x)
    do step = 1, 500
      field = -1d0/cells
      do i = 1, n
        field(int(x(i)*cells)) = field(int(x(i)*cells)) + 1d0/n
      end do
      do i = 1, cells
        field(i) = field(i) + field(i - 1)
      end do
      v = v + 0.01d0*field(int(x*cells))
      x = modulo(x + 0.01d0*v, 1d0)
    end do
    plasma = sum(v**2)
  end function

  ! The volume of a ball in twelve dimensions, from the compiler's own generator.
  real(8) function integral()
    real(8) :: point(12)
    integer :: i
    integral = 0
    do i = 1, 1000000
      call random_number(point)
      if (sum(point**2) < 1) integral = integral + 4096d-6
    end do
  end function
end program
