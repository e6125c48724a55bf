#include "analysis/gpu.h"

#include "analysis/tally.h"

#include <math.h>

bool bb_operation_is_kernel(const struct bb_operation_row *operation)
{
    return operation->kind == BB_OPERATION_KERNEL || operation->kind == BB_OPERATION_COLLECTIVE;
}

static int by_time(const void *a, const void *b)
{
    const struct bb_operation_total *left = a, *right = b;
    return left->ns != right->ns ? BB_COMPARE(right->ns, left->ns)
                                 : BB_COMPARE(left->operation, right->operation);
}

static bb_operation_totals sum_by_operation(const struct bb_profile *profile,
                                            const struct bb_site_facts *sites,
                                            const bb_work_rows *rows)
{
    size_t count = profile->operations.count;
    bb_operation_totals totals = { bb_alloc(count, sizeof *totals.items), count, count };
    BB_AUTO_FREE struct bb_tally *places = bb_alloc(count, sizeof *places);
    bb_each(row, rows) {
        struct bb_operation_total *total = &totals.items[row->operation];
        total->operation = row->operation;
        total->ns += row->ns;
        total->calls += row->calls;
        total->bytes += row->bytes;
        bb_tally_add(&places[row->operation], sites[row->stack].frame, row->ns);
    }
    for (size_t id = 0; id < count; id++)
        totals.items[id].frame = bb_tally_finish(&places[id]).id;
    bb_vec_keep(total, &totals, total->calls > 0);
    bb_vec_sort(&totals, by_time);
    return totals;
}

void bb_gpu_analysis_init(struct bb_gpu_analysis *gpu, const struct bb_profile *profile,
                          const struct bb_site_facts *sites)
{
    *gpu = (struct bb_gpu_analysis){
        .is_measured = profile->api_time.count > 0 || profile->gpu_time.count > 0,
        .work = sum_by_operation(profile, sites, &profile->gpu_time),
        .api = sum_by_operation(profile, sites, &profile->api_time),
    };
    bb_each(row, &profile->gpu_time) {
        const struct bb_operation_row *operation = &profile->operations.items[row->operation];
        if (bb_operation_is_kernel(operation)) {
            gpu->kernel_count += row->calls;
            gpu->kernel_ns += row->ns;
            gpu->kernels_with_launch += row->thread ? row->calls : 0;
        } else if (operation->kind == BB_OPERATION_COPY) {
            gpu->copy_count += row->calls;
            gpu->copy_bytes += row->bytes;
        }
    }
    int64_t any_kernel_ns = 0;
    bb_each(device, &profile->devices) {
        any_kernel_ns += device->kernel_ns;
        gpu->busiest_ns = BB_MAX(gpu->busiest_ns, device->busy_ns);
    }
    gpu->concurrency = any_kernel_ns ? bb_share(gpu->kernel_ns, any_kernel_ns) : NAN;
}

void bb_gpu_analysis_deinit(struct bb_gpu_analysis *gpu)
{
    bb_vec_free(&gpu->work);
    bb_vec_free(&gpu->api);
}
