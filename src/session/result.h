/* A finished session's result, which the history and any number of callers share. */
#pragma once

#include "session/session.h"

struct bb_result {
    struct boundby_result shown; /* It owns all that this points to. */
    _Atomic size_t references;
    struct bb_result *next; /* In the history. */
};

/* An empty one with one reference, or NULL if memory ran out. */
struct bb_result *bb_result_create(void);

/* All but the path. If this runs out of memory, the result can still be released. */
void bb_result_fill(struct bb_result *result, const struct bb_session *session);

/* Adds a reference, for boundby_result_free(). */
const struct boundby_result *bb_result_share(struct bb_result *result);

/* Accepts NULL. */
void bb_result_release(struct bb_result *result);
