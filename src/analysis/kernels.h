/* How each kernel was shaped, how full that lets the device get, and how it fared beside others. */
#pragma once

#include "profile/reader.h"

struct bb_kernel_facts {
    bb_id geometry;    /* The one with most time; 0 if none is known. */
    double occupancy;  /* The share of the device's threads that it can fill, or NAN. */
    const char *limit; /* What caps that: "grid", "registers", "shared memory", "block" or NULL. */
    double slowdown;   /* Its time beside other kernels over its time alone, or NAN. */
};

/* One for each operation, by its id. Entry 0 has the slowdown of all. The caller frees them. */
struct bb_kernel_facts *bb_kernels_describe(const struct bb_profile *profile);

/* Fills in `occupancy` and `limit`. */
void bb_occupancy_find(const struct bb_device_row *device, const struct bb_geometry_row *geometry,
                       struct bb_kernel_facts *out);
