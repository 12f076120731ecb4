#include "gpu/interpose/vendor.h"
const char vendor_library[] = "libOpenCL";
