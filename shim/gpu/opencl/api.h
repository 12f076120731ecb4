/* As much of OpenCL as the back end needs, so that it builds without OpenCL's headers. Each wrapper declares itself. A
 * test compiles the back end with the real headers as well, where any difference is an error. */
#pragma once

#include "core/sys.h"

typedef int32_t cl_int;
typedef uint32_t cl_uint, cl_bool;
typedef uint64_t cl_ulong, cl_bitfield;

// NOLINTBEGIN(bugprone-reserved-identifier)
typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_event *cl_event;
typedef struct _cl_image_format cl_image_format;
typedef struct _cl_image_desc cl_image_desc;
// NOLINTEND(bugprone-reserved-identifier)

#define CL_SUCCESS 0
#define CL_PROFILING_INFO_NOT_AVAILABLE -7
#define CL_INVALID_VALUE -30
#define CL_INVALID_OPERATION -59
#define CL_PLATFORM_NOT_FOUND_KHR -1001

#define CL_COMPLETE 0x0

#define CL_DEVICE_TYPE_CPU (1 << 1)
#define CL_DEVICE_TYPE_ALL 0xFFFFFFFF
#define CL_QUEUE_PROFILING_ENABLE (1 << 1)
#define CL_QUEUE_ON_DEVICE (1 << 2)
#define CL_MAP_READ (1 << 0)
#define CL_MAP_WRITE_INVALIDATE_REGION (1 << 2)
#define CL_MIGRATE_MEM_OBJECT_HOST (1 << 0)
#define CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED (1 << 1)

#define CL_DEVICE_TYPE 0x1000
#define CL_DEVICE_MAX_COMPUTE_UNITS 0x1002
#define CL_DEVICE_NAME 0x102B
#define CL_DEVICE_PLATFORM 0x1031
#define CL_DEVICE_PARENT_DEVICE 0x1042
#define CL_DEVICE_UUID_KHR 0x106A
#define CL_DEVICE_PCI_BUS_INFO_KHR 0x410F
#define CL_CONTEXT_REFERENCE_COUNT 0x1080
#define CL_QUEUE_DEVICE 0x1091
#define CL_QUEUE_REFERENCE_COUNT 0x1092
#define CL_QUEUE_PROPERTIES 0x1093
#define CL_QUEUE_PROPERTIES_ARRAY 0x1098
#define CL_MEM_SIZE 0x1102
#define CL_IMAGE_ELEMENT_SIZE 0x1111
#define CL_KERNEL_FUNCTION_NAME 0x1190
#define CL_KERNEL_LOCAL_MEM_SIZE 0x11B2
#define CL_EVENT_COMMAND_QUEUE 0x11D0
#define CL_EVENT_REFERENCE_COUNT 0x11D2
#define CL_EVENT_COMMAND_EXECUTION_STATUS 0x11D3
#define CL_PROFILING_COMMAND_QUEUED 0x1280
#define CL_PROFILING_COMMAND_START 0x1282
#define CL_PROFILING_COMMAND_END 0x1283

/* How every query's parameters end. */
#define QUERY cl_uint what, size_t capacity, void *value, size_t *size

/* The functions that the back end calls for its own ends. */
EXPORT cl_int clGetDeviceIDs(cl_platform_id, cl_bitfield, cl_uint, cl_device_id *, cl_uint *);
EXPORT cl_int clGetCommandQueueInfo(cl_command_queue, QUERY);
EXPORT cl_int clGetEventInfo(cl_event, QUERY);
EXPORT cl_int clGetEventProfilingInfo(cl_event, QUERY);
EXPORT cl_int clFlush(cl_command_queue);
cl_int clGetDeviceInfo(cl_device_id, QUERY);
cl_int clGetMemObjectInfo(cl_mem, QUERY);
cl_int clGetImageInfo(cl_mem, QUERY);
cl_int clGetKernelInfo(cl_kernel, QUERY);
cl_int clGetKernelWorkGroupInfo(cl_kernel, cl_device_id, QUERY);
cl_int clRetainEvent(cl_event);
cl_int clReleaseEvent(cl_event);
