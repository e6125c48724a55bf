/* Where in the program a stack's time is put down to: the line that its user would change. */
#pragma once

#include "profile/reader.h"

struct bb_site_facts {
    bb_id frame;   /* The innermost of the user's lines; else of any lines; else of all frames. */
    bb_id origin;  /* That, or if it is in a helper with several callers, the user's line above. */
    bb_id line;    /* The innermost frame that has a line, or 0. */
    bool is_users; /* `frame` is a line of the user's own. */
    bool is_in_command; /* It is below the code of `python -c`. */
    bool is_compiling;  /* It is inside PyTorch's, Numba's or JAX's compiler. */
    bool is_startup;    /* It starts or ends a process, or imports a library. */
};

/* One for each stack, by its id. The caller frees them. */
struct bb_site_facts *bb_sites_find(const struct bb_profile *profile);

/* The stack to which a row of the critical path is put down. */
static inline bb_id bb_blamed_stack(const struct bb_time_row *row)
{
    return row->waiter_stack ? row->waiter_stack : row->stack;
}

bool bb_frame_is_users(const struct bb_profile *profile, const struct bb_frame_row *frame);
