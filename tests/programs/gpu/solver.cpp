// A CUDA C++ program on the runtime API, with a kernel whose name is as long as a framework's.
// Prints the truth as JSON. Without nvcc it runs only on the simulated driver.
#include <cuda_runtime.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <tuple>
#include <vector>

namespace solver
{
constexpr int STEPS = 100;
constexpr uint64_t MS = 1000000;
constexpr size_t BYTES = 1 << 20;

template <typename Value, int Width> struct ElementwiseFunctor {};
using Stencil = std::tuple<ElementwiseFunctor<float, 4>, std::array<double *, 3>>;

#ifdef __CUDACC__
__device__ uint64_t now()
{
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

template <int Threads, typename Functor> __global__ void spin_kernel(uint64_t duration)
{
    for (uint64_t end = now() + duration; now() < end;)
        continue;
}

#define LAUNCH(duration) spin_kernel<128, Stencil><<<1, 128>>>(duration)
#else
template <int Threads, typename Functor> void spin_kernel(uint64_t)
{
}

#define LAUNCH(duration)                                                                           \
    cudaLaunchKernel(spin_kernel<128, Stencil>, 1, 128, std::array<void *, 1>{ &duration }.data())
#endif

void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
        std::exit(1);
    }
}

__attribute__((noinline)) void relax()
{
    uint64_t duration = 12 * MS;
    LAUNCH(duration);
    check(cudaGetLastError());
}

__attribute__((noinline)) void reduce()
{
    uint64_t duration = 3 * MS;
    LAUNCH(duration);
    check(cudaGetLastError());
}

__attribute__((noinline)) void finish_step()
{
    check(cudaDeviceSynchronize());
}
} // namespace solver

int main()
{
    using namespace solver;
    std::vector<char> host(BYTES);
    void *device;
    check(cudaMalloc(&device, BYTES));
    for (int step = 0; step < STEPS; step++) {
        int current;
        check(cudaGetDevice(&current));
        check(cudaMemcpy(device, host.data(), BYTES, cudaMemcpyHostToDevice));
        relax();
        reduce();
        finish_step();
    }
    check(cudaDeviceReset());
    std::printf("{\"steps\": %d, \"copy_bytes\": %zu, \"gpu_ms\": {\"solver::relax\": %d, "
                "\"solver::reduce\": %d}}\n",
                STEPS, STEPS * BYTES, STEPS * 12, STEPS * 3);
}
