#include "reduce/replay.h"

#include "base/sort.h"

/* Launches closer than this are one burst, which a graph or a fused kernel could replace. */
#define LONGEST_LAUNCH_GAP (250 * BB_US)

#define SAME_OPERATION (20 * BB_US)
#define LINK_LIFETIME (60 * BB_SECOND)

struct link {
    struct link_key {
        uint32_t process, correlation;
    } key;
    struct bb_link link;
    bool is_used;
    int64_t arrived;
};

/* A job's launch or a call's return. */
struct action {
    int64_t time;
    struct bb_job *job;
    const struct bb_track *track;
    const struct bb_call *call;
};

struct player {
    struct bb_replay *replay;
    const bb_line *line;
    size_t piece; /* The first that is not wholly played. */
    const struct bb_jobs *jobs;
};

void bb_replay_init(struct bb_replay *replay, const struct bb_catalog *catalog)
{
    *replay = (struct bb_replay){ .links = BB_MAP_OF(struct link), .last_launch = INT64_MIN / 2 };
    bb_schedule_init(&replay->schedule, catalog);
}

void bb_replay_deinit(struct bb_replay *replay)
{
    bb_schedule_deinit(&replay->schedule);
    bb_map_free(&replay->links);
}

void bb_replay_add_link(struct bb_replay *replay, struct bb_link link)
{
    struct link_key key = { link.process, link.correlation };
    *(struct link *)bb_map_put(&replay->links, &key, NULL) =
        (struct link){ .key = key, .link = link, .arrived = replay->host.real };
}

static void note_savings(struct bb_replay *replay)
{
    if (replay->is_past_wall)
        return;
    struct bb_moment end = replay->host;
    bb_schedule_drain(&replay->schedule, &end);
    for (int change = 0; change < BB_CHANGE_COUNT; change++)
        replay->saved_ns[change] = end.real - end.changed[change];
    replay->is_past_wall = end.real >= replay->schedule.wall_end;
}

static bool is_running_code(enum bb_cause cause)
{
    return cause == BB_CAUSE_PYTHON || cause == BB_CAUSE_NATIVE;
}

static void play_span(struct bb_replay *replay, const struct bb_span *span, int64_t ns)
{
    enum bb_cause cause = span->segment.cause;
    if (!span->awaited)
        replay->host.changed[cause] -= ns;
    /* Work that is removed no longer has to queue for a core either. */
    if (cause != BB_CAUSE_CPU_QUEUE)
        replay->last_cause = cause;
    else if (is_running_code(replay->last_cause))
        replay->host.changed[replay->last_cause] -= ns;
    if (is_running_code(replay->last_cause))
        replay->work_since_launch += ns;
    if (cause == BB_CAUSE_CPU_QUEUE) /* It does not part a burst of launches. */
        replay->last_launch += ns;
}

/* A wait for a device is played as if it took as long as it did; play_return() then corrects it. */
static void play_host_until(struct player *player, int64_t time)
{
    struct bb_replay *replay = player->replay;
    struct bb_moment *host = &replay->host;
    for (; player->piece < player->line->count; player->piece++) {
        const struct bb_span *span = &player->line->items[player->piece].span;
        int64_t ns = BB_MIN(span->segment.end, time) - BB_MAX(span->segment.start, host->real);
        /* After a trace's last event on the host, the run only waits for its devices. */
        bool has_ended = !span->segment.stack && !span->awaited &&
                         replay->schedule.queues.count > 0 &&
                         span->segment.end >= replay->schedule.wall_end;
        for (int change = 0; change < BB_CHANGE_COUNT && has_ended; change++)
            host->changed[change] -= BB_MAX(ns, 0);
        if (ns > 0 && !has_ended)
            play_span(replay, span, ns);
        if (span->segment.end > time)
            break;
    }
    bb_moment_delay(host, BB_MAX(time - host->real, 0));
}

static void play_until(struct player *player, int64_t time)
{
    struct bb_replay *replay = player->replay;
    if (time >= replay->schedule.wall_end && !replay->is_past_wall) {
        play_host_until(player, replay->schedule.wall_end);
        note_savings(replay);
    }
    play_host_until(player, time);
}

/* Where the host will stand at `time`. Nothing is played yet, since other actions come first. */
static struct bb_moment host_at(struct player player, int64_t time)
{
    struct bb_replay ahead = *player.replay;
    player.replay = &ahead;
    play_host_until(&player, time);
    bb_moment_delay(&ahead.host, time - ahead.host.real);
    return ahead.host;
}

static void play_launch(struct player *player, struct bb_job *job)
{
    struct bb_replay *replay = player->replay;
    if (job->thread) {
        bool is_tiny = job->work.end - job->work.start < BB_TINY_KERNEL_NS;
        if (is_tiny && replay->host.real - replay->last_launch <= LONGEST_LAUNCH_GAP)
            replay->host.changed[BB_CHANGE_NO_LAUNCH_GAPS] -= replay->work_since_launch;
        replay->last_launch = replay->host.real;
        replay->work_since_launch = 0;
    }
    /* A synchronization after this is not only the copy's. */
    if (job->thread == replay->last_copy_thread)
        replay->last_copy_change = 0;
    struct bb_moment launch = host_at(*player, job->queued);
    bb_schedule_run(&replay->schedule, player->jobs, job, &launch);
}

/* The change that would take this copy out of the host's way, as a bit; or 0. */
static uint32_t change_for_copy(const struct bb_job *job)
{
    if (!job || job->work.kind != BB_OPERATION_COPY)
        return 0;
    if (bb_work_is_small_copy(&job->work))
        return 1U << BB_CHANGE_NO_SMALL_COPIES;
    bool is_large = job->work.bytes >= BB_SMALL_COPY_BYTES;
    return is_large && bb_work_is_pageable(&job->work) ? 1U << BB_CHANGE_PINNED_COPIES : 0;
}

/* The changes under which the call would not wait. */
static uint32_t exemptions(struct bb_replay *replay, const struct bb_track *track,
                           const struct bb_call *call, const struct bb_job *own)
{
    if (call->kind == BB_CALL_MEMORY)
        return 1U << BB_CHANGE_NO_ALLOCATION;
    if (call->kind == BB_CALL_LAUNCH)
        return 0;
    if (call->kind == BB_CALL_COPY) {
        replay->last_copy_change = change_for_copy(own);
        replay->last_copy_return = call->end;
        replay->last_copy_thread = track->id;
    }
    /* PyTorch's blocking copy is an asynchronous one and a synchronization. */
    bool is_of_copy = call->start - replay->last_copy_return < SAME_OPERATION;
    return is_of_copy && replay->last_copy_change ? replay->last_copy_change
                                                  : 1U << BB_CHANGE_NO_SYNCS;
}

static void remove_own_time(struct bb_replay *replay, const struct bb_call *call,
                            const struct bb_job *own, int64_t ns)
{
    if (call->kind == BB_CALL_MEMORY)
        replay->host.changed[BB_CHANGE_NO_ALLOCATION] -= ns;
    else if (own && bb_work_is_small_copy(&own->work))
        replay->host.changed[BB_CHANGE_NO_SMALL_COPIES] -= ns;
}

static void play_return(struct player *player, const struct bb_track *track,
                        const struct bb_call *call, const struct bb_link *link)
{
    struct bb_replay *replay = player->replay;
    const struct bb_job *awaited =
        call->has_waited ? bb_jobs_awaited_by(player->jobs, track, call) : NULL;
    const struct bb_moment *awaited_end =
        awaited ? bb_schedule_end_of(&replay->schedule, awaited) : NULL;
    int64_t start = BB_MAX(call->start, replay->schedule.wall_start);
    int64_t woken = awaited_end ? BB_CLAMP(awaited_end->real, start, call->end) : start;
    const struct bb_job *own = bb_jobs_own(player->jobs, track, call);
    uint32_t exempt = exemptions(replay, track, call, own);
    remove_own_time(replay, call, own, call->end - woken);
    if (!awaited_end && call->kind != BB_CALL_SYNC)
        return;

    /* It returns as long after what it needs as it really did. */
    struct bb_moment needed =
        call->kind == BB_CALL_SYNC
            ? bb_schedule_needed_by(&replay->schedule, track->process, call, link)
            : *awaited_end;
    if (awaited_end)
        bb_moment_await(&needed, awaited_end, 0);
    bb_moment_delay(&needed, call->end - BB_MAX(needed.real, woken));
    bb_moment_delay(&replay->host, start - woken);
    bb_moment_await(&replay->host, &needed, exempt);
    replay->host.real = call->end;
    if (awaited_end) /* The spans give the time that it took to wake to the device's cause. */
        replay->host.changed[bb_job_cause(awaited)] -=
            call->kind == BB_CALL_MEMORY ? 0 : call->end - woken;
}

static void play_call(struct player *player, const struct bb_track *track,
                      const struct bb_call *call)
{
    struct bb_replay *replay = player->replay;
    struct link *link =
        bb_map_find(&replay->links, &(struct link_key){ track->process, call->correlation });
    if (link) {
        bb_schedule_link(&replay->schedule, &link->link);
        link->is_used = true;
    }
    if (!bb_call_may_wait(call->kind) && !call->has_waited)
        return;
    /* Only the waits of the thread that the line is on hold the run up. */
    const bb_line *line = player->line;
    size_t at = bb_vec_search(piece, line, piece->span.segment.end >= call->end);
    if (at < line->count && line->items[at].thread == track->id &&
        line->items[at].span.segment.start < call->end)
        play_return(player, track, call, link ? &link->link : NULL);
}

static int by_time(const void *a, const void *b)
{
    const struct action *left = a, *right = b;
    if (left->time != right->time)
        return BB_COMPARE(left->time, right->time);
    if (left->job && right->job)
        return BB_COMPARE(left->job->work.start, right->job->work.start);
    /* At one instant, a call returns before the next begins. */
    return left->job || right->job ? BB_COMPARE(left->job != NULL, right->job != NULL)
                                   : BB_COMPARE(left->call->start, right->call->start);
}

/* Those of calls that were lost must not pile up. */
static void forget_links(struct bb_replay *replay, int64_t time)
{
    struct bb_map kept = BB_MAP_OF(struct link);
    bb_map_each(struct link, link, &replay->links)
        if (!link->is_used && link->arrived > time - LINK_LIFETIME)
            *(struct link *)bb_map_put(&kept, &link->key, NULL) = *link;
    bb_map_free(&replay->links);
    replay->links = kept;
}

void bb_replay_settle(struct bb_replay *replay, const bb_line *line, const bb_track_list *tracks,
                      struct bb_jobs *jobs, int64_t end, bool is_last)
{
    BB_VEC(struct action) actions = { 0 };
    bb_each(job, &jobs->recent)
        if (!job->is_replayed && (job->called < end || is_last))
            bb_vec_push(&actions, (struct action){ .time = job->called, .job = job });
    bb_each(track, tracks) {
        bb_each(call, &(*track)->calls) {
            if (call->end <= end)
                bb_vec_push(&actions, (struct action){ call->end, NULL, *track, call });
        }
    }
    bb_vec_sort_runs(&actions, by_time);

    struct player player = { .replay = replay, .line = line, .jobs = jobs };
    bb_each(action, &actions) {
        play_until(&player, BB_MIN(action->time, end));
        if (action->job)
            play_launch(&player, action->job);
        else
            play_call(&player, action->track, action->call);
    }
    play_until(&player, end);
    note_savings(replay);
    bb_vec_free(&actions);
    forget_links(replay, end);
}
