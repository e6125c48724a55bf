/* Counts events by their start and length, and chooses the stretches that are kept whole. */
#include "analysis/timeline/parts.h"

enum { SLOTS = 1 << 20, SLOWEST_STEPS = 4, SPREAD_STRETCHES = 6 };

struct bb_census bb_census_begin(int64_t origin_ns)
{
    return (struct bb_census){ .origin_ns = origin_ns, .slots = bb_alloc(SLOTS, sizeof(uint32_t)) };
}

void bb_census_deinit(struct bb_census *census)
{
    free(census->slots);
}

static int64_t slot_of(const struct bb_census *census, int64_t time_ns)
{
    return BB_MAX(time_ns - census->origin_ns, 0) >> census->shift;
}

/* Eight classes for each doubling. */
static int length_class(int64_t ns)
{
    int shift = 60 - __builtin_clzll((uint64_t)ns | 8);
    return 8 * shift + (int)(ns >> shift);
}

void bb_census_add(struct bb_census *census, int64_t start_ns, int64_t ns)
{
    for (; slot_of(census, start_ns) >= SLOTS; census->shift++)
        for (size_t at = 0; census->count && at < SLOTS; at++)
            census->slots[at] =
                at < SLOTS / 2 ? census->slots[2 * at] + census->slots[2 * at + 1] : 0;
    census->slots[slot_of(census, start_ns)]++;
    census->by_length[length_class(ns)]++;
    bool is_first = census->count++ == 0;
    if (is_first || start_ns < census->span.from_ns)
        census->span.from_ns = start_ns;
    if (is_first || start_ns + ns > census->span.to_ns)
        census->span.to_ns = start_ns + ns;
}

int64_t bb_census_long_ns(const struct bb_census *census, int64_t count)
{
    int class = (int)BB_COUNT(census->by_length) - 1;
    for (; class >= 8 && census->by_length[class] <= count; class--)
        count -= census->by_length[class];
    return class < 8 ? 8 : (int64_t)(class % 8 + 9) << (class / 8 - 1);
}

static int by_start(const void *a, const void *b)
{
    return BB_COMPARE(((const struct bb_interval *)a)->from_ns,
                      ((const struct bb_interval *)b)->from_ns);
}

void bb_spans_join(bb_intervals *spans)
{
    bb_vec_sort(spans, by_start);
    size_t count = 0;
    bb_each(span, spans) {
        if (count && span->from_ns <= spans->items[count - 1].to_ns)
            spans->items[count - 1].to_ns = BB_MAX(spans->items[count - 1].to_ns, span->to_ns);
        else
            spans->items[count++] = *span;
    }
    spans->count = count;
}

/* Grows a stretch from that slot until it has `count` events, a quarter of them before it. */
static void add_stretch(bb_intervals *stretches, const struct bb_census *census, int64_t slot,
                        int64_t count)
{
    if (slot >= SLOTS)
        return;
    int64_t from = slot, to = slot, taken = 0;
    while (from > 0 && taken + census->slots[from - 1] <= count / 4)
        taken += census->slots[--from];
    while (to < SLOTS && taken + census->slots[to] <= count)
        taken += census->slots[to++];
    while (to > from && !census->slots[to - 1])
        to--;
    if (to > from)
        bb_vec_push(stretches, (struct bb_interval){ census->origin_ns + (from << census->shift),
                                                     census->origin_ns + (to << census->shift) });
}

/* The slot in which the event starts that has so many before it. */
static int64_t slot_after(const struct bb_census *census, int64_t count)
{
    int64_t slot = 0;
    while (slot < SLOTS - 1 && (count -= census->slots[slot]) >= 0)
        slot++;
    return slot;
}

/* Puts the slowest steps that have events in `slowest`, and returns where a typical one starts. */
static int64_t find_steps(const struct bb_census *census, const struct bb_analysis *analysis,
                          struct bb_interval slowest[SLOWEST_STEPS])
{
    const struct bb_profile *profile = &analysis->profile;
    int64_t middle = slot_after(census, census->count / 2);
    int64_t last = slot_after(census, census->count - 1), typical = -1;
    bb_each(step, &profile->steps) {
        int64_t start_ns = step->start_ns + bb_analysis_run(analysis)->offset_ns;
        int64_t slot = slot_of(census, start_ns);
        if (bb_run_of_thread(profile, step->thread) != analysis->ranks.shown || slot > last ||
            !bb_steps_are_steady(&analysis->steps, step->group))
            continue;
        if (!bb_step_is_slow(step->ns, analysis->steps.median_ns)) {
            typical = typical < 0 || slot <= middle ? slot : typical;
            continue;
        }
        struct bb_interval span = { start_ns, start_ns + step->ns };
        for (struct bb_interval *at = slowest; at < slowest + SLOWEST_STEPS; at++)
            if (span.to_ns - span.from_ns > at->to_ns - at->from_ns) {
                struct bb_interval displaced = *at;
                *at = span;
                span = displaced;
            }
    }
    return typical < 0 ? middle : typical;
}

bb_intervals bb_census_stretches(const struct bb_census *census, const struct bb_analysis *analysis,
                                 int64_t count)
{
    bb_intervals stretches = { 0 };
    struct bb_interval slowest[SLOWEST_STEPS] = { 0 };
    int64_t rest = count - count / 3;
    add_stretch(&stretches, census, find_steps(census, analysis, slowest), count / 3);
    for (int at = 0; at < SLOWEST_STEPS && slowest[at].to_ns > slowest[at].from_ns; at++) {
        add_stretch(&stretches, census, slot_of(census, slowest[at].from_ns), count / 10);
        rest -= count / 10;
    }
    /* The first has the start, and the last reaches the end. */
    int64_t each = rest / SPREAD_STRETCHES, latest = census->count - each / 2;
    for (int at = 0; at < SPREAD_STRETCHES; at++)
        add_stretch(&stretches, census, slot_after(census, latest * at / (SPREAD_STRETCHES - 1)),
                    each);
    bb_spans_join(&stretches);
    return stretches;
}
