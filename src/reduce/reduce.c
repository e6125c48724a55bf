#include "reduce/reduce.h"

#include "base/clock.h"
#include "reduce/collectives.h"
#include "reduce/devices.h"
#include "reduce/path.h"
#include "reduce/replay.h"
#include "reduce/spans.h"

/* A stretch is settled with this much of what follows in view. */
#define LOOKAHEAD (200 * BB_MS)

/* Work that has not arrived holds everything up, but only for so long and so many events. */
#define LONGEST_HOLD (30 * BB_SECOND)
#define MOST_EVENTS_HELD 1000000

/* A launch is given up once its thread's launches from this much later have been answered. */
#define OVERTAKEN_AFTER (2 * BB_SECOND)

struct bb_reducer {
    struct bb_catalog *catalog;
    BB_VEC(uint32_t) parents; /* Of each process, by id. */
    bb_track_list tracks;
    struct bb_track *root;
    struct bb_jobs jobs;
    struct bb_devices devices;
    struct bb_replay replay;
    struct bb_totals totals;
    struct saving {
        int64_t settled, kept;
    } savings[BB_CHANGE_COUNT];
};

struct bb_reducer *bb_reducer_create(struct bb_catalog *catalog)
{
    struct bb_reducer *reducer = bb_alloc(1, sizeof *reducer);
    reducer->catalog = catalog;
    bb_jobs_init(&reducer->jobs);
    bb_devices_init(&reducer->devices);
    bb_replay_init(&reducer->replay, catalog);
    bb_totals_init(&reducer->totals, catalog);
    return reducer;
}

static void destroy_track(struct bb_track *track)
{
    bb_vec_free(&track->segments);
    bb_vec_free(&track->calls);
    bb_vec_free(&track->spans);
    free(track);
}

void bb_reducer_destroy(struct bb_reducer *reducer)
{
    bb_each(track, &reducer->tracks)
        destroy_track(*track);
    bb_vec_free(&reducer->tracks);
    bb_vec_free(&reducer->parents);
    bb_jobs_deinit(&reducer->jobs);
    bb_devices_deinit(&reducer->devices);
    bb_replay_deinit(&reducer->replay);
    bb_totals_deinit(&reducer->totals);
    free(reducer);
}

void bb_reducer_limit_wall(struct bb_reducer *reducer, int64_t start, int64_t end)
{
    reducer->totals.wall_start = reducer->replay.schedule.wall_start = start;
    reducer->totals.wall_end = reducer->replay.schedule.wall_end = end;
}

void bb_reducer_keep_latest(struct bb_reducer *reducer)
{
    reducer->totals.coarsening.is_live = true;
}

void bb_reducer_keep_only(struct bb_reducer *reducer, int64_t start, int64_t end)
{
    bb_totals_keep_only(&reducer->totals, start, end);
}

void bb_reducer_ignore_amounts(struct bb_reducer *reducer, bool is_ignoring)
{
    reducer->totals.ignores_amounts = is_ignoring;
}

void bb_reducer_limit_size(struct bb_reducer *reducer, int64_t bytes)
{
    bb_totals_limit_size(&reducer->totals, bytes);
}

uint32_t bb_reducer_add_process(struct bb_reducer *reducer, uint32_t parent)
{
    uint32_t id = bb_catalog_next_id(reducer->catalog, BB_SERIES_PROCESS);
    while (reducer->parents.count <= id)
        bb_vec_push(&reducer->parents, parent);
    return id;
}

struct bb_track *bb_reducer_add_thread(struct bb_reducer *reducer, uint32_t process, bool is_main)
{
    struct bb_track *track = bb_alloc(1, sizeof *track);
    *track = (struct bb_track){ .id = bb_catalog_next_id(reducer->catalog, BB_SERIES_THREAD),
                                .process = process,
                                .parent_process = reducer->parents.items[process],
                                .is_main = is_main,
                                .last_worked = INT64_MIN / 2 };
    bb_vec_push(&reducer->tracks, track);
    if (is_main && !reducer->root)
        reducer->root = track;
    return track;
}

void bb_reducer_add_rank(struct bb_reducer *reducer, uint32_t process)
{
    bb_each(track, &reducer->tracks)
        (*track)->leads_rank |= (*track)->is_main && (*track)->process == process;
}

void bb_reducer_add_collective(struct bb_reducer *reducer, const struct bb_track *track,
                               uint32_t operation, int64_t start, int64_t end)
{
    bb_collective_count(&reducer->totals.collectives, reducer->totals.writer, track->process,
                        operation, start, end);
}

uint32_t bb_track_id(const struct bb_track *track)
{
    return track->id;
}

void bb_track_add_segment(struct bb_track *track, struct bb_segment segment)
{
    struct bb_segment *last = bb_vec_last(&track->segments);
    track->naps += last && last->cause == BB_CAUSE_SLEEP && !segment.is_blocked;
    if (last && last->end == segment.start && last->stack == segment.stack &&
        last->scope == segment.scope && last->cause == segment.cause &&
        last->peer == segment.peer && last->is_blocked == segment.is_blocked)
        last->end = segment.end;
    else
        bb_vec_push(&track->segments, segment);
}

void bb_reducer_add_call(struct bb_reducer *reducer, struct bb_track *track, struct bb_call call)
{
    const struct bb_call *last = bb_vec_last(&track->calls);
    if (last && last->is_unfinished)
        track->calls.count--;
    call.is_unfinished = call.end == BB_STILL_OPEN;
    bb_vec_push(&track->calls, call);
    if (call.kind == BB_CALL_LAUNCH || call.kind == BB_CALL_COPY || call.has_queued)
        bb_jobs_add_launch(&reducer->jobs, track, &call, call.correlation);
}

void bb_reducer_add_alias(struct bb_reducer *reducer, struct bb_track *track, uint32_t correlation)
{
    const struct bb_call *call = bb_vec_last(&track->calls);
    if (call)
        bb_jobs_add_launch(&reducer->jobs, track, call, correlation);
}

void bb_track_cut_open_call(struct bb_track *track, int64_t time)
{
    struct bb_call *last = bb_vec_last(&track->calls);
    if (last && last->end == BB_STILL_OPEN)
        last->end = BB_MAX(time, last->start);
}

void bb_track_close(struct bb_track *track)
{
    track->is_closed = true;
}

void bb_reducer_add_work(struct bb_reducer *reducer, struct bb_work work)
{
    bb_vec_push(&reducer->jobs.recent,
                (struct bb_job){ .work = work, .called = work.start, .queued = work.start });
}

void bb_reducer_add_link(struct bb_reducer *reducer, struct bb_link link)
{
    bb_replay_add_link(&reducer->replay, link);
}

void bb_reducer_add_visits(struct bb_reducer *reducer, const struct bb_track *track, uint32_t scope,
                           int64_t calls, int64_t ns)
{
    bb_totals_add_visit(&reducer->totals, track ? track->id : 0, scope, calls, ns);
}

void bb_reducer_begin_step(struct bb_reducer *reducer, int64_t time)
{
    bb_step_sums_begin(&reducer->totals.steps, time);
}

void bb_reducer_end_step(struct bb_reducer *reducer, const struct bb_track *track, int64_t number,
                         int64_t time)
{
    bb_step_sums_end(&reducer->totals.steps, track->id, number, time);
}

void bb_reducer_revoke_steps(struct bb_reducer *reducer)
{
    bb_step_sums_revoke(&reducer->totals.steps, &reducer->totals);
}

void bb_reducer_add_amount(struct bb_reducer *reducer, const struct bb_track *track,
                           struct bb_amount amount)
{
    bb_totals_add_amount(&reducer->totals, track ? track->id : 0, &amount);
}

/* When the track made its first launch that is still worth waiting for, or INT64_MAX. Those before
 * `oldest` are not. */
static int64_t first_pending_launch(const struct bb_jobs *jobs, struct bb_track *track,
                                    int64_t oldest)
{
    bb_each(call, &track->calls) {
        if (call->has_queued && bb_jobs_has_answer(jobs, track, call)) {
            call->has_queued = false;
            track->answered_launch = BB_MAX(track->answered_launch, call->start);
        }
    }
    bb_each(call, &track->calls) {
        if (!call->has_queued)
            continue;
        if (call->start >= oldest && track->answered_launch < call->start + OVERTAKEN_AFTER)
            return call->start;
        call->has_queued = false;
        track->lost_launch = call->start;
    }
    if (track->answered_launch > track->lost_launch)
        track->lost_launch = 0;
    return INT64_MAX;
}

/* How far host and device are both known. */
static int64_t find_horizon(struct bb_reducer *reducer, int64_t time, int64_t oldest)
{
    bb_jobs_join(&reducer->jobs);
    bb_each(track, &reducer->tracks) {
        int64_t pending = first_pending_launch(&reducer->jobs, *track, oldest);
        time = BB_MIN(time, pending);
    }
    return time;
}

/* A library's own thread, such as PyTorch's for the backward pass, launches from no Python frame.
 * Its work is put down to where the main thread then stood, which is the line that waits for it. */
static void lend_stacks(struct bb_reducer *reducer)
{
    const struct bb_track *main = NULL;
    bb_each(job, &reducer->jobs.recent) {
        if (job->stack || !job->thread)
            continue;
        if (!main || main->process != job->work.process) {
            main = NULL;
            bb_each(track, &reducer->tracks)
                if ((*track)->is_main && (*track)->process == job->work.process)
                    main = *track;
        }
        if (!main)
            continue;
        size_t at = bb_vec_search(segment, &main->segments, segment->end > job->called);
        if (at < main->segments.count && main->segments.items[at].start <= job->called)
            job->stack = main->segments.items[at].stack;
    }
}

/* Counts what the track did before `end`, and drops it. */
static void count_track(struct bb_totals *totals, struct bb_track *track, int64_t end)
{
    bb_each(span, &track->spans) {
        bb_totals_add_thread(totals, track->id, &span->segment);
        if (span->segment.start < end && !span->segment.is_blocked)
            track->last_worked = BB_MIN(span->segment.end, end);
    }
    bb_vec_keep(segment, &track->segments, segment->end > end);
    if (track->segments.count)
        track->segments.items[0].start = BB_MAX(track->segments.items[0].start, end);

    /* A call in which the thread died ends with the thread. */
    struct bb_call *last = bb_vec_last(&track->calls);
    if (track->is_closed && track->segments.count == 0 && last && last->end > end) {
        const struct bb_span *final = bb_vec_last(&track->spans);
        last->end = BB_MAX(last->start, final ? final->segment.end : last->start);
    }
    bb_each(call, &track->calls)
        if (call->end <= end)
            bb_totals_add_call(totals, track->id, call);
    bb_vec_keep(call, &track->calls, call->end > end);
}

static bool keep_track(const struct bb_reducer *reducer, struct bb_track *track)
{
    if (!track->is_closed || track->segments.count || track->calls.count || track == reducer->root)
        return true;
    destroy_track(track);
    return false;
}

static void store_savings(struct bb_reducer *reducer)
{
    const struct bb_totals *totals = &reducer->totals;
    for (int change = 0; change < BB_CHANGE_COUNT; change++) {
        const char *name = bb_change_name(change);
        struct saving *saving = &reducer->savings[change];
        int64_t more = reducer->replay.saved_ns[change] - saving->settled;
        saving->settled += more;
        if (!totals->is_kept)
            continue;
        saving->kept += more;
        bb_writer_put(totals->writer, BB_ROW_REPLAY, BB_TEXT(name),
                      BB_NUMBER(BB_MAX(saving->kept, 0)));
        if (more)
            bb_writer_put(totals->writer, BB_ROW_REPLAY_TIME, BB_NUMBER(totals->window),
                          BB_TEXT(name), BB_NUMBER(more));
    }
}

static void follow_host_and_devices(struct bb_reducer *reducer, int64_t horizon, bool is_last)
{
    struct bb_totals *totals = &reducer->totals;
    struct bb_line_request request = { .catalog = reducer->catalog,
                                       .tracks = &reducer->tracks,
                                       .track = reducer->root,
                                       .start = BB_MAX(totals->start, totals->wall_start),
                                       .end = BB_MIN(horizon, totals->wall_end),
                                       .totals = totals };
    bb_line line = reducer->root ? bb_line_follow(&request) : (bb_line){ 0 };
    bb_line_explain_waits(totals, &reducer->tracks);
    bb_path_settle(totals, &line, &reducer->jobs);
    bb_path_settle_ranks(&request, &reducer->jobs);
    bb_replay_settle(&reducer->replay, &line, &reducer->tracks, &reducer->jobs, totals->end,
                     is_last);
    bb_devices_settle(&reducer->devices, &reducer->jobs, is_last ? INT64_MAX : totals->end,
                      &request, &line);
    bb_vec_free(&line);
    store_savings(reducer);
}

struct batch {
    const struct bb_reducer *reducer;
    int64_t end, jobs_before;
};

static int64_t count_events(const void *context, int64_t time)
{
    const struct batch *batch = context;
    int64_t count = 0;
    bb_each(track, &batch->reducer->tracks) {
        bb_each(span, &(*track)->spans)
            count += span->segment.start < batch->end && span->segment.end >= time;
        bb_each(call, &(*track)->calls)
            count += call->end <= batch->end && call->end >= time;
    }
    bb_each(job, &batch->reducer->jobs.recent)
        count += !job->is_counted && job->work.start < batch->jobs_before && job->work.end >= time;
    return count;
}

static void settle_stretch(struct bb_reducer *reducer, int64_t end, int64_t horizon, bool is_last)
{
    struct bb_totals *totals = &reducer->totals;
    lend_stacks(reducer);
    bb_each(track, &reducer->tracks)
        bb_spans_build(*track, &reducer->jobs, horizon);
    struct batch batch = { reducer, end, .jobs_before = is_last ? INT64_MAX : end };
    bb_totals_begin(totals, end, (struct bb_event_counter){ count_events, &batch });
    follow_host_and_devices(reducer, horizon, is_last);
    bb_each(track, &reducer->tracks)
        count_track(totals, *track, end);
    bb_step_sums_settle(&totals->steps, totals, is_last ? INT64_MAX - 1 : end);
    bb_totals_write(totals);

    bb_vec_keep(track, &reducer->tracks, keep_track(reducer, *track));
    bb_jobs_forget(&reducer->jobs, end - LOOKAHEAD);
    bb_schedule_forget(&reducer->replay.schedule, end - LOOKAHEAD);
}

static void settle(struct bb_reducer *reducer, int64_t end, int64_t horizon, bool is_last)
{
    const int64_t cuts[] = { reducer->totals.kept_start, reducer->totals.kept_end };
    for (size_t i = 0; i < BB_COUNT(cuts); i++) {
        if (cuts[i] <= reducer->totals.end || cuts[i] >= end)
            continue;
        settle_stretch(reducer, cuts[i], horizon, false);
        bb_jobs_join(&reducer->jobs);
    }
    settle_stretch(reducer, end, horizon, is_last);
}

void bb_reducer_advance(struct bb_reducer *reducer, int64_t time)
{
    size_t held = 0;
    bb_each(track, &reducer->tracks)
        held += (*track)->calls.count + (*track)->segments.count;
    int64_t oldest =
        held > MOST_EVENTS_HELD ? (reducer->totals.end + time) / 2 : time - LONGEST_HOLD;
    int64_t horizon = find_horizon(reducer, time, oldest);

    /* Whether the host's time beside a running job is hidden shows only once that job has ended. */
    int64_t end = horizon - LOOKAHEAD;
    bb_each(job, &reducer->jobs.recent)
        if (job->work.end > horizon - LOOKAHEAD / 2)
            end = BB_MIN(end, BB_MAX(job->queued, oldest - LOOKAHEAD));
    if (end > reducer->totals.end)
        settle(reducer, end, horizon, false);
}

int64_t bb_reducer_settled(const struct bb_reducer *reducer)
{
    return reducer->totals.end;
}

void bb_reducer_finish(struct bb_reducer *reducer, int64_t time)
{
    time = BB_MAX(time, reducer->totals.end);
    bb_each(track, &reducer->tracks) {
        bb_track_close(*track);
        bb_vec_keep(segment, &(*track)->segments, segment->start < time);
        struct bb_segment *last = bb_vec_last(&(*track)->segments);
        if (last)
            last->end = BB_MIN(last->end, time);
    }
    find_horizon(reducer, time, INT64_MAX);
    settle(reducer, time, time, true);
}
