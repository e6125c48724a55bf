#include "reduce/line.h"

#include "reduce/crossing.h"

/* The GIL changes hands within 5 ms, unless a long call keeps it. */
#define LONGEST_HANDOVER (20 * BB_MS)

struct follower {
    const struct bb_line_request *request;
    bb_line line;
};

static void add_waits(struct bb_totals *totals, const struct bb_track *track,
                      const struct bb_span *span, const struct bb_wait *waits)
{
    for (; waits; waits = waits->outer)
        bb_totals_add_wait(totals, waits->track->id, waits->segment, track->id, &span->segment);
}

static void add_piece(void *context, const struct bb_track *track, const struct bb_span *span,
                      const struct bb_wait *waits)
{
    struct follower *follower = context;
    const struct bb_line_request *request = follower->request;
    if (request->totals)
        add_waits(request->totals, track, span, waits);
    struct bb_piece piece = { *span, track->id, track->process, 0 };
    bool has_line = bb_catalog_has_user_line(request->catalog, span->segment.stack);
    for (; waits && !has_line; waits = waits->outer) {
        has_line = bb_catalog_has_user_line(request->catalog, waits->segment->stack);
        piece.waiter_stack = has_line ? waits->segment->stack : 0;
    }
    bb_vec_push(&follower->line, piece);
}

bb_line bb_line_follow(const struct bb_line_request *request)
{
    struct follower follower = { .request = request };
    bb_crossing_follow(&(struct bb_crossing){ request->tracks, add_piece, &follower },
                       request->track, request->start, request->end);
    return follower.line;
}

/* Only the outermost wait: those that it leads through have rows of their own, or need none. */
static void add_first_wait(void *totals, const struct bb_track *track, const struct bb_span *span,
                           const struct bb_wait *waits)
{
    while (waits && waits->outer)
        waits = waits->outer;
    /* A loader without workers has no other side, but it matters that it was blocked. */
    if (!waits && span->segment.cause == BB_CAUSE_DATA)
        bb_totals_add_wait(totals, track->id, &span->segment, track->id, &span->segment);
    add_waits(totals, track, span, waits);
}

static bool needs_explaining(const struct bb_track *track, const struct bb_segment *wait,
                             int64_t handover_ns)
{
    if (wait->cause == BB_CAUSE_IO || wait->cause == BB_CAUSE_SLEEP)
        return track->is_main;
    if (wait->ends_lock_wait)
        return handover_ns > LONGEST_HANDOVER;
    return wait->cause == BB_CAUSE_DATA || wait->cause == BB_CAUSE_GIL;
}

void bb_line_explain_waits(struct bb_totals *totals, const bb_track_list *tracks)
{
    struct bb_crossing crossing = { tracks, add_first_wait, totals };
    bb_each(track, tracks) {
        /* These guesses must not steer the critical path. */
        uint32_t followed = (*track)->followed;
        int64_t handover_ns = 0;
        bb_each(span, &(*track)->spans) {
            const struct bb_segment *wait = &span->segment;
            if (wait->is_blocked)
                handover_ns = wait->ends_lock_wait ? handover_ns + wait->end - wait->start : 0;
            if (wait->is_blocked && wait->start < totals->end &&
                needs_explaining(*track, wait, handover_ns))
                bb_crossing_explain(&crossing, *track, wait);
        }
        (*track)->followed = followed;
    }
}
