#include "analysis/findings/other_side.h"

#include <string.h>

/* A shell's or a launcher's wait for the program is no news. */
static bool counts(const struct bb_analysis *analysis, const struct bb_wait_row *row,
                   enum bb_cause cause)
{
    const struct bb_site_facts *site = &analysis->sites[row->stack];
    return row->cause == cause && row->other_thread != row->thread && !site->is_startup &&
           (site->is_users || cause == BB_CAUSE_GIL || cause == BB_CAUSE_DATA);
}

struct edge {
    int64_t time;
    int step;
};

static int by_time(const void *a, const void *b)
{
    const struct edge *left = a, *right = b;
    return left->time != right->time ? BB_COMPARE(left->time, right->time)
                                     : BB_COMPARE(left->step, right->step);
}

/* Over the middle of their lives, since one epoch's workers may end as the next one's start. */
static int most_alive_at_once(const struct bb_profile *profile, const bool *is_counted)
{
    BB_VEC(struct edge) edges = { 0 };
    for (size_t id = 1; id < profile->processes.count; id++) {
        const struct bb_process_row *process = &profile->processes.items[id];
        int64_t margin = (process->end_ns - process->start_ns) / 10;
        if (is_counted[id]) {
            bb_vec_push(&edges, (struct edge){ process->start_ns + margin, 1 });
            bb_vec_push(&edges, (struct edge){ process->end_ns - margin + 1, -1 });
        }
    }
    bb_vec_sort(&edges, by_time);
    int alive = 0, most = 0;
    bb_each(edge, &edges) {
        alive += edge->step;
        most = BB_MAX(most, alive);
    }
    bb_vec_free(&edges);
    return most;
}

int bb_loader_workers(const struct bb_profile *profile)
{
    BB_AUTO_FREE bool *is_in_loop = bb_alloc(profile->stacks.count, sizeof *is_in_loop);
    for (bb_id id = 1; id < (bb_id)profile->stacks.count; id++) {
        bb_id function = bb_innermost_frame(profile, id)->function;
        is_in_loop[id] = is_in_loop[profile->stacks.items[id].parent] ||
                         strcmp(profile->functions.items[function].name, "_worker_loop") == 0;
    }
    BB_AUTO_FREE bool *is_worker = bb_alloc(profile->processes.count, sizeof *is_worker);
    bb_each(row, &profile->thread_time)
        is_worker[profile->threads.items[row->thread].process] |= is_in_loop[row->stack];
    return most_alive_at_once(profile, is_worker);
}

struct bb_other_side bb_other_side_find(const struct bb_analysis *analysis, enum bb_cause cause,
                                        bb_id waiting_frame)
{
    const struct bb_profile *profile = &analysis->profile;
    const struct bb_site_facts *sites = analysis->sites;
    struct bb_tally waiting = { 0 }, stacks = { 0 }, waiters = { 0 }, threads = { 0 },
                    frames = { 0 };
    struct bb_other_side side = { 0 };
    BB_AUTO_FREE bool *is_involved = bb_alloc(profile->processes.count, sizeof *is_involved);
    bb_each(row, &profile->wait_time) {
        if (!counts(analysis, row, cause) ||
            (waiting_frame && sites[row->stack].frame != waiting_frame))
            continue;
        side.ns += row->ns;
        side.startup_ns += sites[row->other_stack].is_startup ? row->ns : 0;
        bb_tally_add(&waiting, sites[row->stack].frame, row->ns);
        bb_tally_add(&stacks, row->stack, row->ns);
        bb_tally_add(&waiters, row->thread, row->ns);
        bb_tally_add(&threads, row->other_thread, row->ns);
        bb_tally_add(&frames, sites[row->other_stack].frame, row->ns);
        bb_id process = profile->threads.items[row->other_thread].process;
        is_involved[process] |= process != profile->threads.items[row->thread].process;
    }
    side.waiters = (int)waiters.sums.count;
    bb_tally_finish(&waiters);
    struct bb_leader frame = bb_tally_finish(&frames);
    side.frame = frame.id;
    side.share = frame.share;
    side.waiting_frame = bb_tally_finish(&waiting).id;
    side.waiting_stack = bb_tally_finish(&stacks).id;
    side.thread = bb_tally_finish(&threads).id;
    side.processes = most_alive_at_once(profile, is_involved);

    struct bb_causes causes = { 0 };
    bb_each(row, &profile->wait_time)
        if (counts(analysis, row, cause) && sites[row->other_stack].frame == side.frame)
            causes.ns[row->other_cause] += row->ns;
    side.cause = bb_causes_largest(&causes);
    return side;
}

/* That of its main thread, where that was recorded. */
static const char *process_name(const struct bb_profile *profile,
                                const struct bb_thread_row *member)
{
    int64_t pid = profile->processes.items[member->process].pid;
    bb_each(thread, &profile->threads)
        if (thread->process == member->process && thread->tid == pid)
            return thread->name;
    return member->name;
}

struct bb_phrase bb_say_other_side(const struct bb_profile *profile,
                                   const struct bb_other_side *side)
{
    if (side->processes == 0)
        return bb_say("another thread");
    return side->processes == 1
               ? bb_say("the process %s",
                        process_name(profile, &profile->threads.items[side->thread]))
               : bb_say("%d processes", side->processes);
}
