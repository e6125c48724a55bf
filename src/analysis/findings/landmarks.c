#include "analysis/findings/landmarks.h"

#include <string.h>

static bool is_landmark(const struct bb_profile *profile, const struct bb_function_row *function,
                        const struct bb_landmark *landmark)
{
    const struct bb_file_row *file = &profile->files.items[function->file];
    return file->is_library && strstr(file->path, landmark->file) &&
           strstr(function->name, landmark->function);
}

bool *bb_stacks_under(const struct bb_profile *profile, const struct bb_landmark *landmarks,
                      size_t count)
{
    BB_AUTO_FREE bool *is_marked = bb_alloc(profile->functions.count, sizeof *is_marked);
    for (size_t id = 1; id < profile->functions.count; id++)
        for (size_t i = 0; i < count; i++)
            is_marked[id] |= is_landmark(profile, &profile->functions.items[id], &landmarks[i]);
    bool *is_under = bb_alloc(profile->stacks.count, sizeof *is_under);
    for (bb_id id = 1; id < (bb_id)profile->stacks.count; id++)
        is_under[id] = is_under[profile->stacks.items[id].parent] ||
                       is_marked[bb_innermost_frame(profile, id)->function];
    return is_under;
}

bool *bb_stacks_in_parallel_loops(const struct bb_profile *profile)
{
    static const struct bb_landmark runtimes[] = {
        { "/libgomp", "" },
        { "/libiomp", "" },
        { "/libomp.", "" },
        { "", "exec_blas" },
    };
    return bb_stacks_under(profile, runtimes, BB_COUNT(runtimes));
}

bool bb_stack_passes_through(const struct bb_profile *profile, bb_id stack, const char *part)
{
    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct bb_file_row *file =
            &profile->files.items[bb_innermost_frame(profile, stack)->file];
        if (file->is_library && strstr(file->path, part))
            return true;
    }
    return false;
}

bool bb_profile_has_function(const struct bb_profile *profile, const char *part)
{
    bb_each(function, &profile->functions)
        if (strstr(function->name, part))
            return true;
    return false;
}
