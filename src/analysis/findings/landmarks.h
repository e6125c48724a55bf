/* Frames of known libraries, by which a finding tells what a stack is doing. */
#pragma once

#include "profile/reader.h"

/* A function in a library. Each is a part of its path or name, so "" fits any. */
struct bb_landmark {
    const char *file, *function;
};

/* For each stack, by its id, whether it has one of the landmarks. The caller frees them. */
bool *bb_stacks_under(const struct bb_profile *profile, const struct bb_landmark *landmarks,
                      size_t count);

/* The same for OpenMP's runtimes and BLAS's pool. A `lock` there is the end of a parallel loop. */
bool *bb_stacks_in_parallel_loops(const struct bb_profile *profile);

/* Whether any frame is in a library's file that has `part` in its path. */
bool bb_stack_passes_through(const struct bb_profile *profile, bb_id stack, const char *part);

/* Whether any function has `part` in its name. */
bool bb_profile_has_function(const struct bb_profile *profile, const char *part);
