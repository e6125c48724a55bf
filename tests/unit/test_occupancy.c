#include "unit.h"

#include "analysis/kernels.h"

#include <cuda_occupancy.h>
#include <math.h>

static int blocks_by_nvidia(const struct bb_device_row *device, const struct bb_geometry_row *shape)
{
    size_t reserved = device->capability >= 80 ? 1024 : 0;
    cudaOccDeviceProp properties = {
        .computeMajor = (int)device->capability / 10,
        .computeMinor = (int)device->capability % 10,
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiprocessor = (int)device->max_threads,
        .regsPerBlock = 65536,
        .regsPerMultiprocessor = (int)device->max_registers,
        .warpSize = 32,
        .sharedMemPerBlock = 49152,
        .sharedMemPerMultiprocessor = device->max_shared_bytes,
        .numSms = (int)device->multiprocessors,
        .sharedMemPerBlockOptin = device->max_shared_bytes - reserved,
        .reservedSharedMemPerBlock = reserved,
    };
    cudaOccFuncAttributes kernel = { .maxThreadsPerBlock = 1024,
                                     .numRegs = (int)shape->registers,
                                     .sharedSizeBytes = shape->shared_bytes };
    cudaOccDeviceState state = { .carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT };
    cudaOccResult result;
    assert_int_equal(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &kernel, &state,
                                                             (int)shape->block[0], 0),
                     CUDA_OCC_SUCCESS);
    return result.activeBlocksPerMultiprocessor;
}

TEST(occupancy_equals_that_of_nvidias_calculator)
{
    static const int64_t models[][3] = { { 75, 1024, 65536 },  { 80, 2048, 167936 },
                                         { 86, 1536, 102400 }, { 89, 1536, 102400 },
                                         { 90, 2048, 233472 }, { 100, 2048, 233472 },
                                         { 120, 1536, 102400 } };
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        const int64_t *model = models[draw(&seed, BB_COUNT(models))];
        struct bb_device_row device = { .capability = model[0],
                                        .multiprocessors = 100,
                                        .max_threads = model[1],
                                        .max_registers = 65536,
                                        .max_shared_bytes = model[2] };
        struct bb_geometry_row shape = { .grid = { 100000, 1, 1 },
                                         .block = { 1 + draw(&seed, 32 << draw(&seed, 6)), 1, 1 },
                                         .shared_bytes = draw(&seed, 2) * draw(&seed, 48000),
                                         .registers = 8 + draw(&seed, 200) };
        struct bb_kernel_facts facts;
        bb_occupancy_find(&device, &shape, &facts);
        int64_t threads = blocks_by_nvidia(&device, &shape) * ((shape.block[0] + 31) / 32 * 32);
        assert_int_equal(llround(facts.occupancy * (double)device.max_threads), threads);
    }
}

TEST(a_small_grid_is_the_limit)
{
    struct bb_device_row device = {
        .capability = 80, .multiprocessors = 100, .max_threads = 2048, .max_registers = 65536
    };
    struct bb_geometry_row shape = { .grid = { 5, 5, 1 },
                                     .block = { 1024, 1, 1 },
                                     .registers = 32 };
    struct bb_kernel_facts facts;
    bb_occupancy_find(&device, &shape, &facts);
    assert_string_equal(facts.limit, "grid");
    assert_true(facts.occupancy == 0.125);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(occupancy_equals_that_of_nvidias_calculator),
        cmocka_unit_test(a_small_grid_is_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
