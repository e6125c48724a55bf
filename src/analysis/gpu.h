/* What the devices did, and why they idled. */
#pragma once

#include "analysis/kernels.h"
#include "analysis/work.h"

struct bb_device_facts {
    bool has_run;             /* If not, the rest means nothing. */
    int64_t wall_ns, idle_ns; /* Over its recording's wall time. */
    struct bb_causes idle_causes;
    int64_t idle_reasons_ns[BB_IDLE_REASON_COUNT];
    /* How long each ran beside a kernel of another kind, or for copies, beside any kernel. */
    int64_t comm_overlapped_ns, copy_overlapped_ns;
    double concurrency; /* NAN if no kernel ran. */
};

struct bb_stream_facts {
    bb_id id;
    int64_t busy_ns, calls;
    int64_t held_by_default_ns; /* BB_UNKNOWN unless the stream's kind is known. */
    int64_t held_by_event_ns;
};

/* A place and a cause for which a device idled. */
struct bb_idling {
    struct bb_idling_key {
        bb_id device, frame;
        int64_t cause, reason;
    } key;
    int64_t ns;
};

struct bb_gpu_analysis {
    bool is_measured;
    bb_work_totals work, api;
    struct bb_work_sum kernels, copies, fills;
    double concurrency; /* NAN if no kernel ran. */
    struct bb_causes idle_causes;
    struct bb_kernel_facts *kernel_facts;   /* By operation. */
    struct bb_device_facts *devices;        /* By id. */
    BB_VEC(struct bb_stream_facts) streams; /* The busiest first. */
    BB_VEC(struct bb_idling) idlings;       /* The longest first. */
};

void bb_gpu_analysis_init(struct bb_gpu_analysis *gpu, const struct bb_profile *profile,
                          const struct bb_site_facts *sites);
void bb_gpu_analysis_deinit(struct bb_gpu_analysis *gpu);
