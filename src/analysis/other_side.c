#include "analysis/other_side.h"

static bool is_crossed(enum bb_cause cause)
{
    return cause == BB_CAUSE_LOCK || cause == BB_CAUSE_CHILD;
}

/* A shell's or a launcher's wait for the program is no news. */
static bool counts(const struct bb_analysis *analysis, const struct bb_wait_row *row,
                   enum bb_cause cause)
{
    const struct bb_site_facts *site = &analysis->sites[row->stack];
    return row->cause == cause && !site->is_startup && (site->is_users || !is_crossed(cause));
}

/* A loader may start new workers for each epoch. */
static int most_alive_at_once(const struct bb_profile *profile, const bool *is_involved)
{
    int most = 0;
    for (size_t id = 1; id < profile->processes.count; id++) {
        const struct bb_process_row *process = &profile->processes.items[id];
        int64_t midlife = process->start_ns + (process->end_ns - process->start_ns) / 2;
        int alive = 0;
        for (size_t other = 1; is_involved[id] && other < profile->processes.count; other++)
            alive += is_involved[other] && profile->processes.items[other].start_ns <= midlife &&
                     profile->processes.items[other].end_ns >= midlife;
        most = BB_MAX(most, alive);
    }
    return most;
}

struct bb_other_side bb_other_side_find(const struct bb_analysis *analysis, enum bb_cause cause)
{
    const struct bb_profile *profile = &analysis->profile;
    const struct bb_site_facts *sites = analysis->sites;
    struct bb_tally waiting = { 0 }, threads = { 0 }, frames = { 0 }, causes = { 0 };
    bb_each(row, &profile->wait_time)
        if (counts(analysis, row, cause))
            bb_tally_add(&waiting, sites[row->stack].frame, row->ns);
    struct bb_other_side side = { .waiting_frame = bb_tally_finish(&waiting).id };

    BB_AUTO_FREE bool *is_involved = bb_alloc(profile->processes.count, sizeof *is_involved);
    bb_each(row, &profile->wait_time) {
        if (!counts(analysis, row, cause) ||
            (is_crossed(cause) && sites[row->stack].frame != side.waiting_frame))
            continue;
        side.ns += row->ns;
        bb_tally_add(&threads, row->other_thread, row->ns);
        bb_tally_add(&frames, sites[row->other_stack].frame, row->ns);
        bb_id process = profile->threads.items[row->other_thread].process;
        is_involved[process] |= process != profile->threads.items[row->thread].process;
    }
    struct bb_leader frame = bb_tally_finish(&frames);
    side.frame = frame.id;
    side.share = frame.share;
    side.thread = bb_tally_finish(&threads).id;
    side.processes = most_alive_at_once(profile, is_involved);

    bb_each(row, &profile->wait_time)
        if (counts(analysis, row, cause) && sites[row->other_stack].frame == side.frame)
            bb_tally_add(&causes, 1 + row->other_cause, row->ns);
    bb_id main_cause = bb_tally_finish(&causes).id;
    side.cause = main_cause ? (enum bb_cause)(main_cause - 1) : cause;
    return side;
}
