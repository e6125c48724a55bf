/* The part of a training loop that a stack is in, as its frames tell. */
#pragma once

#include "profile/reader.h"

enum bb_phase {
    BB_PHASE_OTHER,
    BB_PHASE_IMPORT,
    BB_PHASE_COMPILE,
    BB_PHASE_DATA,
    BB_PHASE_FORWARD,
    BB_PHASE_BACKWARD,
    BB_PHASE_OPTIMIZER,
    BB_PHASE_COUNT,
};

extern const char *const bb_phase_names[BB_PHASE_COUNT];

struct bb_phases {
    int64_t ns[BB_PHASE_COUNT];
};

/* The phase that a function begins, or BB_PHASE_COUNT. */
enum bb_phase bb_phase_begun_by(const struct bb_profile *profile, bb_id function);

/* The phase once `begun`, which is as above, has begun inside `outer`. */
enum bb_phase bb_phase_inside(enum bb_phase outer, enum bb_phase begun);
