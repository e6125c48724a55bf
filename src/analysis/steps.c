#include "analysis/steps.h"

struct bb_steps bb_steps_summarize(const struct bb_profile *profile, bb_id run)
{
    BB_VEC(int64_t) times = { 0 };
    bb_each(step, &profile->steps)
        if (profile->processes.items[profile->threads.items[step->thread].process].run == run)
            bb_vec_push(&times, step->ns);
    size_t count = times.count;
    struct bb_steps steps = { .count = (int64_t)count };
    if (count > 0) {
        steps.median_ns = (times.items[(count - 1) / 2] + times.items[count / 2]) / 2;
        steps.p95_ns = times.items[(count * 95 + 99) / 100 - 1];
    }
    bb_vec_free(&times);
    return steps;
}
