/* The host's side of the critical path: what a thread did, or whoever it waited for. */
#pragma once

#include "reduce/totals.h"

struct bb_piece {
    struct bb_span span;
    uint32_t thread, process;
    uint32_t waiter_stack; /* If it has none of the user's lines, that of a wait which has. */
};

/* In order of time, without gaps. */
typedef BB_VEC(struct bb_piece) bb_line;

struct bb_line_request {
    const struct bb_catalog *catalog;
    const bb_track_list *tracks;
    struct bb_track *track;
    int64_t start, end;
    struct bb_totals *totals; /* Gets the waits that were crossed, unless it is NULL. */
};

/* The caller frees it. */
bb_line bb_line_follow(const struct bb_line_request *request);

/* Adds the other sides of the waits that are not crossed but whose findings name one. */
void bb_line_explain_waits(struct bb_totals *totals, const bb_track_list *tracks);
