// Each way in which nvcc and CUDA's headers put frames between a caller and the runtime.
#define CALLER __attribute__((noinline)) void

__global__ void plain(float *values) { *values = 1; }
static __global__ void local(float *values) { *values = 2; }
extern "C" __global__ void unmangled(float *values) { *values = 3; }

namespace space {
template <class T, int N> __global__ void generic(T *values) { *values = N; }
} // namespace space

namespace {
template <class T> __global__ void nameless(T *values) { *values = 4; }
} // namespace

float *data;
volatile int calls;

CALLER allocate() { cudaMalloc(&data, 64), calls = 1; }
CALLER allocate_on_host() {
    float *pinned;
    cudaMallocHost(&pinned, 64), calls = 1;
}
CALLER call_plain() { plain<<<1, 1>>>(data), calls = 1; }
CALLER call_local() { local<<<1, 1>>>(data), calls = 1; }
CALLER call_unmangled() { unmangled<<<1, 1>>>(data), calls = 1; }
CALLER call_generic() { space::generic<float, 5><<<1, 1>>>(data), calls = 1; }
CALLER call_nameless() { nameless<<<1, 1>>>(data), calls = 1; }
// As for a kernel in another file, the compiler can't inline the kernel's function on the host.
CALLER call_afar() {
    void (*volatile kernel)(float *) = local;
    kernel<<<1, 1>>>(data), calls = 1;
}
CALLER call_by_pointer() {
    void *arguments[] = {&data};
    cudaLaunchKernel(plain, 1, 1, arguments), calls = 1;
}
CALLER call_with_attributes() {
    cudaLaunchConfig_t how = {};
    cudaLaunchKernelEx(&(how = {1, 1}), plain, data), calls = 1;
}

int main() {
    allocate(), allocate_on_host();
    call_plain(), call_local(), call_unmangled(), call_generic(), call_nameless();
    call_afar(), call_by_pointer(), call_with_attributes();
    return cudaDeviceSynchronize();
}
