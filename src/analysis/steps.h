/* How long a recording's steps took. */
#pragma once

#include "profile/reader.h"

struct bb_steps {
    int64_t count; /* If 0, so is the rest. */
    int64_t median_ns, p95_ns;
};

struct bb_steps bb_steps_summarize(const struct bb_profile *profile, bb_id run);
