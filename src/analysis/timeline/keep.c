/* The second pass over the events: keeps each, or merges it into its lane's latest blend. */
#include "analysis/timeline/parts.h"

#include "base/map.h"

/* Of a large profile, so many are kept in whole stretches, and so many more for their length. */
#define MOST_IN_STRETCHES 260000
#define MOST_LONG 20000
#define MOST_EXAMPLES 10000 /* Launches kept so that each kernel has one. */
#define EXAMPLES_OF_A_CAUSE 16
#define MOST_STEPS 20000 /* For each reason to keep one. */

/* Lanes are cut into so many intervals in all, and a blend spans no more than one. */
#define INTERVALS 60000
#define MOST_INTERVALS_OF_A_LANE 8000
/* Only events out of order can make so many. A lane's last blend then takes all that follow. */
#define MOST_BLENDS (INTERVALS + 2 * (MOST_LONG + MOST_EXAMPLES + MOST_STEPS))

struct launch {
    struct launch_key {
        bb_id thread;
        int64_t correlation;
    } key;
    uint32_t lane, index; /* As in an item, once the call is found. */
    bool is_kept;
};

struct kernel {
    int64_t ns, calls;
    bool has_any, has_typical;
};

struct keeper {
    const struct bb_analysis *analysis;
    struct bb_timeline *timeline;
    bool keeps_all;
    int64_t long_ns, blend_ns;
    struct bb_map launches; /* Of the device work that is kept. */
    struct kernel *kernels; /* By operation. */
    int64_t examples, examples_of[BB_CAUSE_COUNT];
};

/* The first stretch that ends after that time, or their count. */
static size_t next_stretch(const struct bb_timeline *timeline, int64_t time_ns)
{
    return bb_vec_search(span, &timeline->stretches, span->to_ns > time_ns);
}

static bool touches_stretch(const struct bb_timeline *timeline, const struct bb_event_row *event)
{
    size_t at = next_stretch(timeline, event->start_ns);
    return at < timeline->stretches.count &&
           timeline->stretches.items[at].from_ns <= event->start_ns + event->ns;
}

static void blend(struct keeper *keeper, struct bb_lane *lane, const struct bb_event_row *event)
{
    struct bb_timeline *timeline = keeper->timeline;
    struct bb_lane_item *last = bb_vec_last(&lane->items);
    int64_t from_ns = event->start_ns, to_ns = from_ns + event->ns;
    bool joins = last && last->blend;
    if (joins) {
        from_ns = BB_MIN(from_ns, last->event.start_ns);
        to_ns = BB_MAX(to_ns, last->event.start_ns + last->event.ns);
        joins = timeline->blends.count >= MOST_BLENDS ||
                (event->start_ns - from_ns < keeper->blend_ns &&
                 to_ns - from_ns < 2 * keeper->blend_ns + event->ns &&
                 next_stretch(timeline, from_ns) == next_stretch(timeline, event->start_ns));
    }
    if (joins) {
        last->event = (struct bb_event_row){ .start_ns = from_ns, .ns = to_ns - from_ns };
    } else {
        bb_vec_push(&timeline->blends, (struct bb_blend){ 0 });
        bb_vec_push(&lane->items, (struct bb_lane_item){
                                      .event = { .start_ns = event->start_ns, .ns = event->ns },
                                      .blend = (uint32_t)timeline->blends.count });
    }
    struct bb_blend *sums =
        &timeline->blends.items[(joins ? last->blend : timeline->blends.count) - 1];
    sums->count++;
    sums->ns[event->cause] += event->ns;
}

/* Its kernel's first launch, or the first that takes about the mean time. */
static bool is_example_launch(struct keeper *keeper, const struct bb_event_row *event)
{
    struct kernel *kernel = &keeper->kernels[event->operation];
    int64_t mean_ns = kernel->ns / BB_MAX(kernel->calls, 1);
    bool is_typical = llabs(event->ns - mean_ns) <= mean_ns / 5;
    bool is_example = !kernel->has_any || (is_typical && !kernel->has_typical);
    kernel->has_any = true;
    kernel->has_typical |= is_typical;
    return is_example && keeper->examples++ < MOST_EXAMPLES;
}

/* Whether links lead to it, from elsewhere in the page or from kept device work. */
static bool is_wanted(struct keeper *keeper, const struct bb_lane *lane,
                      const struct bb_event_row *event)
{
    if (lane->kind == BB_LANE_STREAM)
        return is_example_launch(keeper, event);
    if (lane->kind == BB_LANE_THREAD)
        return lane->id == keeper->timeline->main_thread &&
               keeper->examples_of[event->cause]++ < EXAMPLES_OF_A_CAUSE;
    struct launch *launch =
        bb_map_find(&keeper->launches, &(struct launch_key){ event->thread, event->correlation });
    if (!launch || launch->is_kept)
        return false;
    return launch->is_kept = true;
}

static void take_event(void *context, struct bb_lane *lane, const struct bb_event_row *event)
{
    struct keeper *keeper = context;
    struct bb_timeline *timeline = keeper->timeline;
    bool is_kept = is_wanted(keeper, lane, event) || keeper->keeps_all ||
                   event->ns >= keeper->long_ns || touches_stretch(timeline, event);
    /* The census counted starts, but any number of events can reach into a stretch. */
    if (!is_kept || timeline->kept_count >= BB_TIMELINE_MOST_EVENTS) {
        blend(keeper, lane, event);
        return;
    }
    timeline->kept_count++;
    bb_vec_push(&lane->items, (struct bb_lane_item){ .event = *event });
    if (lane->kind == BB_LANE_STREAM && event->correlation)
        bb_map_put(&keeper->launches, &(struct launch_key){ event->thread, event->correlation },
                   NULL);
}

static void take_steps(struct keeper *keeper, const struct bb_lane_index *index, bb_id run,
                       int64_t *kept_odd, int64_t *kept_plain)
{
    const struct bb_profile *profile = &keeper->analysis->profile;
    struct bb_steps steps = bb_steps_find(profile, run, keeper->analysis->sites);
    int64_t seen = 0;
    bb_each(step, &profile->steps) {
        if (bb_run_of_thread(profile, step->thread) != run)
            continue;
        enum bb_step_mark mark = seen++ < steps.warm_up_count                 ? BB_STEP_WARM_UP
                                 : bb_step_is_slow(step->ns, steps.median_ns) ? BB_STEP_SLOW
                                                                              : BB_STEP_STEADY;
        uint32_t number = index->of[BB_LANE_STEPS][profile->threads.items[step->thread].process];
        if (!number)
            continue;
        struct bb_lane *lane = &keeper->timeline->lanes.items[number - 1];
        struct bb_event_row event = { .start_ns =
                                          step->start_ns + profile->runs.items[run].offset_ns,
                                      .ns = step->ns,
                                      .cause = BB_NO_CAUSE };
        bool is_wanted = mark || profile->steps.count <= MOST_STEPS || keeper->keeps_all ||
                         touches_stretch(keeper->timeline, &event);
        if (is_wanted && (*(mark ? kept_odd : kept_plain))++ < MOST_STEPS)
            bb_vec_push(&lane->items, (struct bb_lane_item){
                                          .event = event, .mark = mark, .number = step->number });
        else
            blend(keeper, lane, &event);
    }
    bb_steps_deinit(&steps);
}

/* An event comes before those that it holds. */
static int by_start(const void *a, const void *b)
{
    const struct bb_event_row *left = &((const struct bb_lane_item *)a)->event;
    const struct bb_event_row *right = &((const struct bb_lane_item *)b)->event;
    return left->start_ns != right->start_ns ? BB_COMPARE(left->start_ns, right->start_ns)
                                             : BB_COMPARE(right->ns, left->ns);
}

static void join_launches(struct keeper *keeper, enum bb_lane_kind kind)
{
    struct bb_timeline *timeline = keeper->timeline;
    bb_each(lane, &timeline->lanes)
        for (size_t at = 0; lane->kind == kind && at < lane->items.count; at++) {
            struct bb_lane_item *item = &lane->items.items[at];
            struct launch_key key = { item->event.thread, item->event.correlation };
            struct launch *launch = bb_map_find(&keeper->launches, &key);
            if (launch && kind == BB_LANE_STREAM) {
                item->launch_lane = launch->lane;
                item->launch = launch->index;
            } else if (launch && !launch->lane) {
                launch->lane = (uint32_t)(lane - timeline->lanes.items) + 1;
                launch->index = (uint32_t)at;
            }
        }
}

static int64_t interval_ns(const struct bb_interval *span, size_t lanes)
{
    int64_t count = BB_MIN(INTERVALS / (int64_t)BB_MAX(lanes, 1), MOST_INTERVALS_OF_A_LANE);
    return (span->to_ns - span->from_ns) / count + 1;
}

bool bb_timeline_keep(const struct bb_timeline_source *source, const struct bb_census *census,
                      struct bb_error *err)
{
    struct bb_timeline *timeline = source->timeline;
    const struct bb_profile *profile = &source->analysis->profile;
    BB_AUTO_FREE struct kernel *kernels = bb_alloc(profile->operations.count, sizeof *kernels);
    bb_each(row, &profile->gpu_time) {
        kernels[row->operation].ns += row->ns;
        kernels[row->operation].calls += row->calls;
    }
    struct keeper keeper = {
        .analysis = source->analysis,
        .timeline = timeline,
        .keeps_all = census->count <= BB_TIMELINE_MOST_EVENTS,
        .long_ns = bb_census_long_ns(census, MOST_LONG),
        .blend_ns = interval_ns(&timeline->range, timeline->lanes.count),
        .launches = BB_MAP_OF(struct launch),
        .kernels = kernels,
    };
    if (!keeper.keeps_all)
        timeline->stretches = bb_census_stretches(census, source->analysis, MOST_IN_STRETCHES);
    int64_t kept_odd = 0, kept_plain = 0;
    take_steps(&keeper, &source->index, source->analysis->ranks.shown, &kept_odd, &kept_plain);
    for (bb_id run = 1; run < (bb_id)profile->runs.count; run++)
        if (source->index.has_run[run] && run != source->analysis->ranks.shown)
            take_steps(&keeper, &source->index, run, &kept_odd, &kept_plain);

    /* A profile that filled up has events only for the start of its range. */
    keeper.blend_ns = interval_ns(&census->span, timeline->lanes.count);
    bool is_read = bb_timeline_visit(source, take_event, &keeper, err);
    bb_vec_keep(lane, &timeline->lanes, lane->items.count);
    bb_each(lane, &timeline->lanes)
        bb_vec_sort(&lane->items, by_start);
    join_launches(&keeper, BB_LANE_API);
    join_launches(&keeper, BB_LANE_STREAM);
    bb_map_free(&keeper.launches);
    return is_read;
}
