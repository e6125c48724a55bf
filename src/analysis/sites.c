#include "analysis/sites.h"

#include "base/text.h"

bool bb_frame_is_users(const struct bb_profile *profile, const struct bb_frame_row *frame)
{
    return frame->line && frame->file && !profile->files.items[frame->file].is_library;
}

static bool begins_startup(const struct bb_profile *profile, const struct bb_frame_row *frame)
{
    const struct bb_function_row *function = &profile->functions.items[frame->function];
    if (function->kind == BB_FUNCTION_MARKER)
        return strcmp(function->name, BB_MARKER_START_OR_EXIT) == 0;
    return bb_starts_with(profile->files.items[frame->file].path, "<frozen importlib._bootstrap");
}

struct bb_site_facts *bb_sites_find(const struct bb_profile *profile)
{
    struct bb_site_facts *sites = bb_alloc(profile->stacks.count, sizeof *sites);
    for (size_t id = 1; id < profile->stacks.count; id++) {
        const struct bb_stack_row *stack = &profile->stacks.items[id];
        const struct bb_frame_row *frame = &profile->frames.items[stack->frame];
        struct bb_site_facts site = sites[stack->parent];
        bool is_users = bb_frame_is_users(profile, frame);
        if (frame->line)
            site.line = stack->frame;
        if (is_users || (!site.is_users && (frame->line || !site.line)))
            site.frame = stack->frame;
        site.is_users |= is_users;
        /* The user's own module may do all its work while it is imported. */
        site.is_startup = !is_users && (site.is_startup || begins_startup(profile, frame));
        sites[id] = site;
    }
    return sites;
}
