// Do my streams interfere? One kernel runs on four streams, in one of two ways:
//
//     nvcc -O2 -g -arch=native examples/streams.cu -o streams
//     boundby run ./streams created    # four created streams
//     boundby run ./streams default    # the default stream takes the place of the second
//
// docs/streams.md reads both results.
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

constexpr int STREAMS = 4;
constexpr int ROUNDS = 50;
constexpr uint64_t KERNEL_NS = 10 * 1000 * 1000;

__device__ uint64_t now()
{
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

// It takes one block, so any GPU has room for all four at once.
__global__ void spin(uint64_t nanoseconds)
{
    for (uint64_t end = now() + nanoseconds; now() < end;)
        continue;
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
        std::exit(1);
    }
}

int main(int argc, char **argv)
{
    bool uses_default = argc == 2 && std::strcmp(argv[1], "default") == 0;
    if (!uses_default && (argc != 2 || std::strcmp(argv[1], "created") != 0)) {
        std::fprintf(stderr, "Usage: %s created|default\n", argv[0]);
        return 2;
    }

    cudaStream_t streams[STREAMS];
    for (cudaStream_t &stream : streams)
        check(cudaStreamCreate(&stream));

    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < STREAMS; i++) {
            if (uses_default && i == 1)
                spin<<<1, 32>>>(KERNEL_NS);
            else
                spin<<<1, 32, 0, streams[i]>>>(KERNEL_NS);
            check(cudaGetLastError());
        }
        check(cudaDeviceSynchronize());
    }

    for (cudaStream_t stream : streams)
        check(cudaStreamDestroy(stream));
}
