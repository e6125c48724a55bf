/* Judges a supposed return address by the instruction before it. */
#pragma once

#include "record/native/space.h"

/* From the worst explanation of a frame to the best. */
enum bb_call_fit {
    BB_FIT_NEVER,     /* It is no call at all. */
    BB_FIT_ELSEWHERE, /* It calls another function, which may have made a tail call unseen. */
    BB_FIT_POSSIBLE,  /* It calls through a pointer, or calls what jumps through one. */
    BB_FIT_CERTAIN,
};

/* Whether the call that returns there led to the function that holds `callee`. */
enum bb_call_fit bb_call_judge(struct bb_space *space, uint64_t return_address,
                               const struct bb_place *callee);
