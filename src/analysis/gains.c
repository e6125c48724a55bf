#include "analysis/gains.h"

#include <math.h>
#include <string.h>

double bb_speedup(int64_t ns, int64_t saved_ns)
{
    return saved_ns < ns ? bb_share(ns, ns - saved_ns) : NAN;
}

/* The replay follows one line of threads. The work of all of them must still fit on the cores, and
 * each one's on one core. Returns how long that takes. */
static int64_t weigh_threads(struct bb_gains *gains, const struct bb_profile *profile, bb_id run,
                             const struct bb_site_facts *sites, const struct bb_verdict *verdict)
{
    struct bb_tally threads = { 0 };
    int64_t queued_ns = 0;
    bb_each(row, &profile->thread_time) {
        if (bb_run_of_thread(profile, row->thread) != run ||
            !bb_verdict_covers(verdict, sites, row))
            continue;
        if (bb_cause_is_running(row->cause))
            bb_tally_add(&threads, row->thread, row->ns);
        queued_ns += row->cause == BB_CAUSE_CPU_QUEUE ? row->ns : 0;
    }
    int64_t running_ns = threads.total_ns, cores = profile->runs.items[run].cores;
    gains->cores_used = bb_share(running_ns, verdict->threads_ns);
    gains->cores_wanted = bb_share(running_ns + queued_ns, verdict->threads_ns);
    int64_t busiest_ns = bb_tally_finish(&threads).ns;
    return cores ? BB_MAX(busiest_ns, running_ns / cores) : busiest_ns;
}

struct bb_gains bb_gains_find(const struct bb_profile *profile, bb_id run,
                              const struct bb_site_facts *sites, const struct bb_verdict *verdict)
{
    struct bb_gains gains = { .wall_ns = bb_causes_sum(&verdict->whole) };
    bb_each(row, &profile->replays)
        for (int change = 0; change < BB_CHANGE_COUNT; change++)
            if (row->run == run && strcmp(row->change, bb_change_name(change)) == 0)
                gains.of_run_ns[change] = BB_MIN(row->saved_ns, gains.wall_ns);

    int64_t least_ns = weigh_threads(&gains, profile, run, sites, verdict);
    int64_t *gil_ns = &gains.of_run_ns[BB_CAUSE_GIL];
    *gil_ns = BB_CLAMP(verdict->threads_ns - least_ns, 0, *gil_ns);

    for (int change = 0; change < BB_CHANGE_COUNT; change++) {
        int64_t ns =
            gains.of_run_ns[change] - (change < BB_CAUSE_COUNT ? verdict->aside.ns[change] : 0);
        gains.of_part_ns[change] = BB_CLAMP(ns, 0, verdict->ns);
    }
    return gains;
}
