/* Follows a wait into the thread or process on its other side. */
#pragma once

#include "reduce/track.h"

/* One link of a chain of threads that wait for one another. */
struct bb_wait {
    struct bb_track *track;
    const struct bb_segment *segment;
    const struct bb_wait *outer; /* The wait that led here, or NULL. */
    int depth;
};

struct bb_crossing {
    const bb_track_list *tracks;
    /* Receives each piece in order of time: `track` did `span`, while the chain `waits` waited for
     * it. The chain is NULL if the piece is the first thread's own. */
    void (*visit)(void *context, const struct bb_track *track, const struct bb_span *span,
                  const struct bb_wait *waits);
    void *context;
};

/* Covers [start, end) with what the track did, crossing its `lock` and `child` waits. */
void bb_crossing_follow(const struct bb_crossing *crossing, struct bb_track *track, int64_t start,
                        int64_t end);

/* Covers one wait of any cause with what its other side did, or else with the wait itself. */
void bb_crossing_explain(const struct bb_crossing *crossing, struct bb_track *track,
                         const struct bb_segment *wait);
