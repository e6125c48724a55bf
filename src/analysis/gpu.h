/* What the devices did, and the API calls that drove them. */
#pragma once

#include "analysis/sites.h"

struct bb_operation_total {
    bb_id operation;
    int64_t ns, calls, bytes;
    bb_id frame; /* Where most of it was launched or called; 0 if that is unknown. */
};

typedef BB_VEC(struct bb_operation_total) bb_operation_totals;

struct bb_gpu_analysis {
    bool is_measured;
    bb_operation_totals work, api; /* The largest first. */
    int64_t kernel_count, kernel_ns, kernels_with_launch;
    int64_t copy_count, copy_bytes;
    int64_t busiest_ns; /* The busy time of the busiest device. */
    double concurrency; /* NAN if no kernel ran. */
};

void bb_gpu_analysis_init(struct bb_gpu_analysis *gpu, const struct bb_profile *profile,
                          const struct bb_site_facts *sites);
void bb_gpu_analysis_deinit(struct bb_gpu_analysis *gpu);

bool bb_operation_is_kernel(const struct bb_operation_row *operation);
