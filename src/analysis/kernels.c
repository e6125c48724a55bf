#include "analysis/kernels.h"

#include "analysis/tally.h"

#include <math.h>

/* The units in which NVIDIA's devices hand out threads and registers, as in cuda_occupancy.h. */
#define WARP 32
#define REGISTERS_PER_GRANT 256
#define REGISTER_BANKS 4

static double round_up(double value, double unit)
{
    return ceil(value / unit) * unit;
}

/* Traces do not give this limit. It is from the same header. */
static double most_blocks(const struct bb_device_row *device)
{
    if (device->max_blocks)
        return (double)device->max_blocks;
    switch (device->capability) {
    case 75:
    case 86:
    case 87:
        return 16;
    case 89:
        return 24;
    default:
        return device->capability > 100 && device->capability != 103 ? 24 : 32;
    }
}

static double product(const int64_t sizes[3])
{
    return (double)sizes[0] * (double)sizes[1] * (double)sizes[2];
}

void bb_occupancy_find(const struct bb_device_row *device, const struct bb_geometry_row *geometry,
                       struct bb_kernel_facts *out)
{
    out->occupancy = NAN;
    out->limit = NULL;
    double warps = ceil(product(geometry->block) / WARP);
    if (!device->capability || !device->multiprocessors || !device->max_threads ||
        !device->max_registers || !geometry->registers || warps == 0)
        return;
    double most_warps = (double)device->max_threads / WARP;
    double grant = round_up((double)geometry->registers * WARP, REGISTERS_PER_GRANT);
    double warps_by_registers =
        floor((double)device->max_registers / REGISTER_BANKS / grant) * REGISTER_BANKS;
    /* From Ampere on, the driver keeps a kilobyte of each block's shared memory for itself. */
    double shared = device->capability >= 80 ? round_up((double)geometry->shared_bytes + 1024, 128)
                                             : round_up((double)geometry->shared_bytes, 256);
    const struct {
        const char *name;
        double blocks; /* On each multiprocessor. */
    } limits[] = {
        { "block", fmin(floor(most_warps / warps), most_blocks(device)) },
        { "registers", floor(warps_by_registers / warps) },
        { "shared memory", shared > 0 && device->max_shared_bytes
                               ? fmax(floor((double)device->max_shared_bytes / shared), 1)
                               : INFINITY },
        { "grid", product(geometry->grid) / (double)device->multiprocessors },
    };
    size_t least = 0;
    for (size_t i = 1; i < BB_COUNT(limits); i++)
        least = limits[i].blocks < limits[least].blocks ? i : least;
    out->occupancy = limits[least].blocks * warps / most_warps;
    out->limit = out->occupancy < 1 ? limits[least].name : NULL;
}

struct comparison {
    int64_t largest_ns;
    double beside_ns, if_alone_ns;
};

/* Only launches of one shape on one device are comparable. Those rows are adjacent. */
static size_t compare_shape(const struct bb_profile *profile, size_t at,
                            struct comparison *comparisons, struct bb_kernel_facts *facts)
{
    const struct bb_kernel_row *first = &profile->kernel_time.items[at];
    struct bb_kernel_row by_company[BB_COMPANY_COUNT] = { 0 };
    int64_t ns = 0;
    for (const struct bb_kernel_row *row = first;
         at < profile->kernel_time.count && row->device == first->device &&
         row->operation == first->operation && row->geometry == first->geometry;
         row++, at++) {
        by_company[row->company] = *row;
        ns += row->ns;
    }
    struct comparison *comparison = &comparisons[first->operation];
    if (ns >= comparison->largest_ns) {
        comparison->largest_ns = ns;
        facts[first->operation].geometry = first->geometry;
        bb_occupancy_find(&profile->devices.items[first->device],
                          &profile->geometries.items[first->geometry], &facts[first->operation]);
    }
    /* A collective's time is mostly its wait for other ranks. */
    const struct bb_kernel_row *alone = &by_company[BB_COMPANY_NONE];
    const struct bb_kernel_row *beside = &by_company[BB_COMPANY_MOST];
    if (alone->calls && profile->operations.items[first->operation].kind == BB_OPERATION_KERNEL) {
        comparison->beside_ns += (double)beside->ns;
        comparison->if_alone_ns += (double)beside->calls * bb_share(alone->ns, alone->calls);
    }
    return at;
}

struct bb_kernel_facts *bb_kernels_describe(const struct bb_profile *profile)
{
    size_t count = profile->operations.count;
    struct bb_kernel_facts *facts = bb_alloc(count, sizeof *facts);
    BB_AUTO_FREE struct comparison *comparisons = bb_alloc(count, sizeof *comparisons);
    for (size_t id = 0; id < count; id++)
        facts[id].occupancy = NAN;
    for (size_t at = 0; at < profile->kernel_time.count;)
        at = compare_shape(profile, at, comparisons, facts);
    for (size_t id = 1; id < count; id++) {
        comparisons[0].beside_ns += comparisons[id].beside_ns;
        comparisons[0].if_alone_ns += comparisons[id].if_alone_ns;
    }
    for (size_t id = 0; id < count; id++) {
        const struct comparison *each = &comparisons[id];
        facts[id].slowdown = each->if_alone_ns > 0 ? each->beside_ns / each->if_alone_ns : NAN;
    }
    return facts;
}
