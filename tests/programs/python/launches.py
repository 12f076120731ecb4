"""Launches one OpenCL kernel from two lines, through ctypes."""

from ctypes import CDLL, RTLD_GLOBAL, byref, c_char_p, c_size_t, c_uint64, c_void_p

# A look-up in the library itself would pass by all that is preloaded.
CDLL("libOpenCL.so.1", RTLD_GLOBAL)
cl = CDLL(None)
ALL_DEVICES = c_uint64(0xFFFFFFFF)


def create(function, *arguments):
    function.restype = c_void_p
    return c_void_p(function(*arguments, None))


platform, device = c_void_p(), c_void_p()
cl.clGetPlatformIDs(1, byref(platform), None)
cl.clGetDeviceIDs(platform, ALL_DEVICES, 1, byref(device), None)
context = create(cl.clCreateContext, None, 1, byref(device), None, None)
queue = create(cl.clCreateCommandQueue, context, device, c_uint64(0))
program = create(cl.clCreateProgramWithSource, context, 1, byref(c_char_p(b"kernel void idle() {}")), None)
cl.clBuildProgram(program, 0, None, None, None, None)
launch = queue, create(cl.clCreateKernel, program, b"idle"), 1, None, byref(c_size_t(1)), None, 0, None, None
for _ in range(3):
    cl.clEnqueueNDRangeKernel(*launch)  # seldom
    for _ in range(4):
        cl.clEnqueueNDRangeKernel(*launch)  # often
cl.clFinish(queue)
