// What nests.cu takes from HIP's headers, so that clang compiles it for AMDGPU without ROCm.
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __sinf __builtin_amdgcn_sinf
