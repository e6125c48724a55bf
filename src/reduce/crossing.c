/* The kernel names the other side of a wait only for waitpid() and pthread_join(). Otherwise it is
 * taken to be the thread of the same process, or the child, that did the most meanwhile. */
#include "reduce/crossing.h"

#include "base/clock.h"

/* Longer chains end in the wait that they have reached. */
#define MAX_DEPTH 12

/* A blocked thread counts as the other side only if it has run since about when the wait began.
 * That tells a worker in a slow read from a background thread that always polls. */
#define RECENTLY (100 * BB_MS)

/* A sleep counts only if it began this close to when the waiter last ran, as a task that was just
 * handed over does. A background thread sleeps at any time. */
#define HANDOVER (10 * BB_MS)

/* One that sleeps again and again is more likely a heartbeat than a worker. */
#define PERIODIC_DISCOUNT 4

/* A pipeline's threads are the likelier other side of a wait for data by this much, and by as much
 * the less likely of any other wait, beside which they work ahead. */
#define FEEDER_ODDS 8

enum weight {
    WEIGHT_SLEEP = 2,
    WEIGHT_WAIT = 3,
    WEIGHT_FOLLOWED = 2, /* Added to those, so that the path stays with a worker that pauses. */
    WEIGHT_WORK = 8,
};

/* When the track last worked before `time`. */
static int64_t last_work_before(const struct bb_track *track, int64_t time)
{
    for (size_t at = BB_MIN(bb_track_span_after(track, time) + 1, track->spans.count); at > 0;
         at--) {
        const struct bb_segment *segment = &track->spans.items[at - 1].segment;
        if (segment->start < time && !segment->is_blocked)
            return BB_MIN(segment->end, time);
    }
    return track->last_worked;
}

struct search {
    const bb_track_list *tracks;
    int64_t start, end;
    int64_t waiter_ran; /* When it last did. */
    bool is_certain;    /* The wait is for one of the candidates, whatever that does. */
    bool wants_data;
    uint32_t followed;
};

static int64_t best_score(const struct search *search, const struct bb_wait *wait,
                          struct bb_track **best);

static int64_t weigh(const struct search *search, const struct bb_track *track,
                     const struct bb_causes *time)
{
    bool is_followed = track->id == search->followed;
    bool is_active =
        search->is_certain || last_work_before(track, search->end) >= search->waiter_ran - RECENTLY;
    int64_t ran = last_work_before(track, BB_MIN(search->waiter_ran + HANDOVER, search->end));
    bool may_sleep = search->is_certain || is_followed || ran >= search->waiter_ran - HANDOVER;
    bool mostly_sleeps = time->ns[BB_CAUSE_SLEEP] > bb_causes_sum(time) / 2;
    if (mostly_sleeps && !may_sleep)
        return 0;
    int64_t total = 0;
    for (int cause = 0; cause < BB_CAUSE_COUNT; cause++) {
        int weight = cause == BB_CAUSE_SLEEP || cause == BB_CAUSE_LOCK ? WEIGHT_SLEEP : WEIGHT_WAIT;
        if (bb_cause_is_work(cause))
            total += time->ns[cause] * WEIGHT_WORK;
        else if (is_active && (cause != BB_CAUSE_LOCK || track->is_main))
            total += time->ns[cause] * (weight + is_followed * WEIGHT_FOLLOWED);
    }
    return mostly_sleeps && track->naps > 1 ? total / PERIODIC_DISCOUNT : total;
}

static int64_t weigh_feeding(const struct search *search, const struct bb_track *track,
                             const struct bb_causes *time)
{
    if (!search->wants_data)
        return weigh(search, track, time) / FEEDER_ODDS;
    struct search certain = *search;
    certain.is_certain = true;
    return weigh(&certain, track, time) * FEEDER_ODDS;
}

static int64_t score(const struct search *search, struct bb_track *track, int depth)
{
    struct bb_causes time = { 0 }, feeding = { 0 };
    for (size_t at = bb_track_span_after(track, search->start); at < track->spans.count; at++) {
        const struct bb_segment *segment = &track->spans.items[at].segment;
        if (segment->start >= search->end)
            break;
        (segment->role == BB_ROLE_FEEDS ? &feeding : &time)->ns[segment->cause] +=
            BB_MIN(segment->end, search->end) - BB_MAX(segment->start, search->start);
    }
    int64_t total = weigh(search, track, &time) + weigh_feeding(search, track, &feeding);
    /* A shell, a fork server or a pool's owner is worth what those below it do. */
    bool waits_for_others = time.ns[BB_CAUSE_CHILD] + time.ns[BB_CAUSE_LOCK] > 0 && track->is_main;
    if (waits_for_others && depth < MAX_DEPTH) {
        struct bb_segment segment = { .cause =
                                          time.ns[BB_CAUSE_LOCK] ? BB_CAUSE_LOCK : BB_CAUSE_CHILD };
        struct bb_track *below;
        track->is_on_chain = true;
        int64_t inherited =
            best_score(search, &(struct bb_wait){ track, &segment, NULL, depth + 1 }, &below);
        track->is_on_chain = false;
        total = BB_MAX(total, inherited);
    }
    return total;
}

static bool may_be_other_side(const struct bb_wait *wait, const struct bb_track *track)
{
    if (track->is_on_chain)
        return false;
    if (wait->segment->peer)
        return track->id == wait->segment->peer;
    if (track->process == wait->track->process)
        return wait->segment->cause != BB_CAUSE_CHILD;
    return track->is_main && track->parent_process == wait->track->process &&
           wait->segment->cause != BB_CAUSE_GIL;
}

static int64_t best_score(const struct search *search, const struct bb_wait *wait,
                          struct bb_track **best)
{
    int64_t highest = 0;
    *best = NULL;
    bb_each(track, search->tracks) {
        int64_t points = may_be_other_side(wait, *track) ? score(search, *track, wait->depth) : 0;
        if (points > highest) {
            highest = points;
            *best = *track;
        }
    }
    return highest;
}

static bool wants_data(const struct bb_wait *wait)
{
    for (; wait; wait = wait->outer)
        if (wait->segment->cause == BB_CAUSE_DATA || wait->segment->role == BB_ROLE_FEEDS)
            return true;
    return false;
}

static struct bb_track *other_side(const struct bb_crossing *crossing, const struct bb_wait *wait,
                                   int64_t start, int64_t end)
{
    struct search search = {
        .tracks = crossing->tracks,
        .start = start,
        .end = end,
        .waiter_ran = last_work_before(wait->track, start),
        .is_certain = wait->segment->peer || wait->segment->cause == BB_CAUSE_CHILD,
        .wants_data = wants_data(wait),
        .followed = wait->track->followed,
    };
    struct bb_track *best;
    best_score(&search, wait, &best);
    if (best)
        wait->track->followed = best->id;
    return best;
}

static void visit(const struct bb_crossing *crossing, const struct bb_track *track,
                  struct bb_span span, int64_t start, int64_t end, const struct bb_wait *waits)
{
    span.segment.start = start;
    span.segment.end = end;
    crossing->visit(crossing->context, track, &span, waits);
}

static void follow(const struct bb_crossing *crossing, struct bb_track *track, int64_t start,
                   int64_t end, const struct bb_wait *waits);

static void cross(const struct bb_crossing *crossing, const struct bb_wait *wait, int64_t start,
                  int64_t end, int depth)
{
    for (;; wait = wait->outer) {
        struct bb_wait deeper = *wait;
        deeper.depth = depth + 1;
        struct bb_track *other = depth < MAX_DEPTH ? other_side(crossing, wait, start, end) : NULL;
        if (other) {
            follow(crossing, other, start, end, &deeper);
            return;
        }
        /* An idle worker explains nothing, so the wait for it looks for another. But a child that
         * waits is the answer to a wait for that child. */
        if (!wait->outer || wait->outer->segment->cause == BB_CAUSE_CHILD)
            break;
    }
    visit(crossing, wait->track, (struct bb_span){ .segment = *wait->segment }, start, end,
          wait->outer);
}

struct fetch {
    const struct bb_track *track;
    const struct bb_span *span;
};

/* The first in the waiter's process that overlaps [start, end), or one with no span. */
static struct fetch first_fetch(const bb_track_list *tracks, const struct bb_track *waiter,
                                int64_t start, int64_t end)
{
    struct fetch first = { 0 };
    bb_each(each, tracks) {
        const struct bb_track *track = *each;
        if (track->process != waiter->process || track->is_on_chain)
            continue;
        for (size_t at = bb_track_span_after(track, start);
             at < track->spans.count && track->spans.items[at].segment.start < end; at++) {
            if (track->spans.items[at].segment.role == BB_ROLE_FETCHES) {
                first = (struct fetch){ track, &track->spans.items[at] };
                end = first.span->segment.start;
            }
        }
    }
    return first;
}

/* A graph that waits for a batch is bound by data, however busy the threads that make the batch. */
static void cross_lock(const struct bb_crossing *crossing, const struct bb_wait *wait,
                       int64_t start, int64_t end)
{
    bool may_await_graph = !wait->segment->peer && !wants_data(wait);
    while (start < end) {
        struct fetch fetch = may_await_graph
                                 ? first_fetch(crossing->tracks, wait->track, start, end)
                                 : (struct fetch){ 0 };
        int64_t begins = fetch.span ? BB_MAX(fetch.span->segment.start, start) : end;
        if (begins > start)
            cross(crossing, wait, start, begins, wait->depth);
        if (!fetch.span)
            return;
        int64_t ends = BB_MIN(fetch.span->segment.end, end);
        visit(crossing, fetch.track, *fetch.span, begins, ends, wait);
        start = ends;
    }
}

static void follow(const struct bb_crossing *crossing, struct bb_track *track, int64_t start,
                   int64_t end, const struct bb_wait *waits)
{
    /* A main thread that has ended leaves its process waiting for the others. */
    static const struct bb_segment absent = { .cause = BB_CAUSE_LOCK, .is_blocked = true };
    int depth = waits ? waits->depth : 0;
    track->is_on_chain = true;
    for (size_t at = bb_track_span_after(track, start); start < end;) {
        const struct bb_span *span = at < track->spans.count ? &track->spans.items[at] : NULL;
        bool is_gap = !span || span->segment.start > start;
        int64_t until = !span ? end : BB_MIN(end, is_gap ? span->segment.start : span->segment.end);
        struct bb_segment segment = is_gap ? absent : span->segment;
        if (segment.ends_lock_wait) {
            segment.cause = BB_CAUSE_LOCK;
            segment.peer = 0;
        }
        struct bb_wait wait = { track, &segment, waits, depth };
        if (is_gap && waits)
            cross(crossing, waits, start, until, depth);
        else if (wait.segment->cause == BB_CAUSE_LOCK)
            cross_lock(crossing, &wait, start, until);
        else if (wait.segment->cause == BB_CAUSE_CHILD)
            cross(crossing, &wait, start, until, depth);
        else
            visit(crossing, track, *span, start, until, waits);
        start = until;
        at += !is_gap;
    }
    track->is_on_chain = false;
}

void bb_crossing_follow(const struct bb_crossing *crossing, struct bb_track *track, int64_t start,
                        int64_t end)
{
    follow(crossing, track, start, end, NULL);
}

void bb_crossing_explain(const struct bb_crossing *crossing, struct bb_track *track,
                         const struct bb_segment *wait)
{
    track->is_on_chain = true;
    cross(crossing, &(struct bb_wait){ .track = track, .segment = wait }, wait->start, wait->end,
          0);
    track->is_on_chain = false;
}
