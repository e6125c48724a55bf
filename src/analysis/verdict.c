#include "analysis/verdict.h"

/* Importing PyTorch takes seconds, which would decide the verdict on any short trial of a long job.
 * So start-up is set aside if it takes between these shares of the run. */
#define LEAST_STARTUP 0.10
#define MOST_STARTUP 0.95

static bool is_startup(const struct bb_site_facts *sites, const struct bb_time_row *row)
{
    return sites[bb_blamed_stack(row)].is_startup;
}

bool bb_verdict_covers(const struct bb_verdict *verdict, const struct bb_site_facts *sites,
                       const struct bb_time_row *row)
{
    return !verdict->sets_startup_aside || !is_startup(sites, row);
}

static void split_off_startup(struct bb_verdict *verdict, const struct bb_profile *profile,
                              const struct bb_site_facts *sites)
{
    struct bb_tally lines = { 0 };
    bb_each(row, &profile->path_time) {
        verdict->whole.ns[row->cause] += row->ns;
        if (!is_startup(sites, row))
            continue;
        const struct bb_site_facts *site = &sites[bb_blamed_stack(row)];
        verdict->startup.ns[row->cause] += row->ns;
        bb_tally_add(&lines, site->is_users ? site->frame : 0, row->ns);
    }
    struct bb_leader leader = bb_tally_finish(&lines);
    verdict->startup_frame = leader.share >= 0.25 ? leader.id : 0;
    double share = bb_share(bb_causes_sum(&verdict->startup), bb_causes_sum(&verdict->whole));
    verdict->sets_startup_aside = share >= LEAST_STARTUP && share <= MOST_STARTUP;
}

static int by_time(const void *a, const void *b)
{
    const struct bb_hotspot *left = a, *right = b;
    return left->ns != right->ns ? BB_COMPARE(right->ns, left->ns)
                                 : BB_COMPARE(left->frame, right->frame);
}

static void find_hotspots(struct bb_verdict *verdict, const struct bb_profile *profile,
                          const struct bb_site_facts *sites)
{
    BB_AUTO_FREE struct bb_causes *frames = bb_alloc(profile->frames.count, sizeof *frames);
    bb_each(row, &profile->path_time) {
        if (bb_verdict_covers(verdict, sites, row)) {
            verdict->causes.ns[row->cause] += row->ns;
            frames[sites[bb_blamed_stack(row)].frame].ns[row->cause] += row->ns;
        }
    }
    for (bb_id frame = 0; frame < (bb_id)profile->frames.count; frame++)
        for (int cause = 0; cause < BB_CAUSE_COUNT; cause++)
            if (frames[frame].ns[cause])
                bb_vec_push(&verdict->hotspots,
                            (struct bb_hotspot){ frame, cause, frames[frame].ns[cause] });
    bb_vec_sort(&verdict->hotspots, by_time);
}

void bb_verdict_init(struct bb_verdict *verdict, const struct bb_profile *profile,
                     const struct bb_site_facts *sites)
{
    *verdict = (struct bb_verdict){ 0 };
    split_off_startup(verdict, profile, sites);
    find_hotspots(verdict, profile, sites);
    enum bb_cause order[BB_CAUSE_COUNT];
    bb_causes_rank(&verdict->causes, order);
    verdict->cause = order[0];
    verdict->ns = bb_causes_sum(&verdict->causes);
}

void bb_verdict_deinit(struct bb_verdict *verdict)
{
    bb_vec_free(&verdict->hotspots);
}

const struct bb_hotspot *bb_verdict_hotspot(const struct bb_verdict *verdict, enum bb_cause cause)
{
    const struct bb_hotspot *largest = NULL;
    bb_each(hotspot, &verdict->hotspots) {
        if (hotspot->cause != cause)
            continue;
        largest = largest ? largest : hotspot;
        if (hotspot->frame)
            return hotspot->ns >= largest->ns / 2 ? hotspot : largest;
    }
    return largest;
}
