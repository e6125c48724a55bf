#include "analysis/timeline/parts.h"

#include "analysis/ranking.h"
#include "base/text.h"

#define MOST_CHECKPOINTS 4000
#define MOST_STACKS 200000
#define CHECKPOINT_COLUMNS 300

static const struct table {
    enum bb_detail detail;
    enum bb_lane_kind kind;
} tables[] = {
    { BB_DETAIL_GPU_EVENTS, BB_LANE_STREAM },
    { BB_DETAIL_API_EVENTS, BB_LANE_API },
    { BB_DETAIL_THREAD_EVENTS, BB_LANE_THREAD },
};

struct visit {
    const struct bb_timeline_source *source;
    enum bb_lane_kind kind;
    bb_lane_visitor *visitor;
    void *context;
};

static void visit_event(void *context, const void *row)
{
    const struct visit *visit = context;
    const struct bb_profile *profile = &visit->source->analysis->profile;
    struct bb_event_row event = *(const struct bb_event_row *)row;
    bool is_work = visit->kind == BB_LANE_STREAM;
    uint32_t number = visit->source->index.of[visit->kind][is_work ? event.stream : event.thread];
    if (!number)
        return;
    struct bb_lane *lane = &visit->source->timeline->lanes.items[number - 1];
    event.start_ns += bb_process_offset(profile, lane->process);
    if (is_work)
        event.cause = bb_operation_cause(profile->operations.items[event.operation].kind);
    else if (visit->kind == BB_LANE_API)
        event.cause = BB_NO_CAUSE;
    visit->visitor(visit->context, lane, &event);
}

bool bb_timeline_visit(const struct bb_timeline_source *source, bb_lane_visitor *visitor,
                       void *context, struct bb_error *err)
{
    for (const struct table *table = tables; table < tables + BB_COUNT(tables); table++) {
        struct visit visit = { source, table->kind, visitor, context };
        if (!bb_details_visit(&source->analysis->profile, table->detail, visit_event, &visit, err))
            return false;
    }
    return true;
}

static void count_event(void *census, struct bb_lane *lane, const struct bb_event_row *event)
{
    (void)lane;
    bb_census_add(census, event->start_ns, event->ns);
}

static void widen(struct bb_interval *range, struct bb_interval other)
{
    range->from_ns = BB_MIN(range->from_ns, other.from_ns);
    range->to_ns = BB_MAX(range->to_ns, other.to_ns);
}

static struct bb_interval wall_of(const struct bb_run_row *run)
{
    int64_t from_ns = run->offset_ns + run->start_ns;
    return (struct bb_interval){ from_ns, from_ns + run->wall_ns };
}

static void take_gap(void *context, const void *row)
{
    const struct bb_timeline_source *source = context;
    const struct bb_gap_row *gap = row;
    int64_t offset_ns = source->analysis->profile.runs.items[gap->run].offset_ns;
    if (source->index.has_run[gap->run])
        bb_vec_push(&source->timeline->holes,
                    (struct bb_interval){ gap->start_ns + offset_ns, gap->end_ns + offset_ns });
}

struct checkpoints {
    const struct bb_timeline_source *source;
    int64_t stride, seen;
};

static void take_checkpoint(void *context, const void *cells)
{
    struct checkpoints *checkpoints = context;
    const struct bb_instant_row *row = cells;
    const struct bb_profile *profile = &checkpoints->source->analysis->profile;
    struct bb_timeline *timeline = checkpoints->source->timeline;
    bb_id process =
        profile->threads.items[row->thread ? row->thread : timeline->main_thread].process;
    uint32_t number = checkpoints->source->index.of[BB_LANE_CHECKPOINTS][process];
    if (checkpoints->seen++ % checkpoints->stride || !number) {
        timeline->left_out.checkpoints++;
        return;
    }
    int64_t time_ns = row->time_ns + bb_process_offset(profile, process);
    widen(&timeline->range, (struct bb_interval){ time_ns, time_ns });
    struct bb_lane_item item = {
        .event = { .start_ns = time_ns, .stack = row->stack, .cause = BB_NO_CAUSE },
        .text = bb_text_printable(*row->text ? row->text : row->kind, CHECKPOINT_COLUMNS),
    };
    bb_vec_push(&timeline->lanes.items[number - 1].items, item);
}

static bool read_checkpoints(const struct bb_timeline_source *source, struct bb_error *err)
{
    const struct bb_profile *profile = &source->analysis->profile;
    int64_t count = profile->instants.count ? bb_vec_last(&profile->instants)->number : 0;
    struct checkpoints checkpoints = { source, count / MOST_CHECKPOINTS + 1, 0 };
    return bb_details_visit(profile, BB_DETAIL_INSTANTS, take_checkpoint, &checkpoints, err);
}

/* Samples of native code can each have a stack of their own. The rarest are cut back to a caller.
 */
static void bound_stacks(struct bb_timeline *timeline, const struct bb_profile *profile)
{
    size_t count = profile->stacks.count;
    if (count <= MOST_STACKS)
        return;
    /* Each weighs with its callees, so that a caller never weighs less. */
    BB_AUTO_FREE struct bb_ranked *used = bb_alloc(count, sizeof *used);
    bb_each(lane, &timeline->lanes)
        bb_each(item, &lane->items)
            used[item->event.stack].weight +=
                (1 + (double)item->event.ns) * (lane->kind == BB_LANE_THREAD ? 1 : 1000);
    for (size_t id = count - 1; id > 0; id--) {
        used[id].id = (bb_id)id;
        used[profile->stacks.items[id].parent].weight += used[id].weight;
    }
    bb_ranking_sort(&(bb_ranking){ used, count, count });
    BB_AUTO_FREE bb_id *kept_as = bb_alloc(count, sizeof *kept_as);
    for (size_t at = 0; at < count; at++) {
        bb_id id = used[at].id;
        kept_as[id] = at < MOST_STACKS ? id : kept_as[profile->stacks.items[id].parent];
    }
    bb_each(lane, &timeline->lanes)
        bb_each(item, &lane->items) {
            timeline->left_out.stacks += kept_as[item->event.stack] != item->event.stack;
            item->event.stack = kept_as[item->event.stack];
        }
}

bool bb_timeline_read(const struct bb_analysis *analysis, struct bb_timeline *out,
                      struct bb_error *err)
{
    const struct bb_profile *profile = &analysis->profile;
    *out = (struct bb_timeline){ .range = wall_of(bb_analysis_run(analysis)) };
    struct bb_timeline_source source = { analysis, out, bb_timeline_choose_lanes(out, analysis) };
    for (size_t run = 1; run < profile->runs.count; run++)
        if (source.index.has_run[run])
            widen(&out->range, wall_of(&profile->runs.items[run]));

    struct bb_census census = bb_census_begin(out->range.from_ns);
    bool is_read = bb_timeline_visit(&source, count_event, &census, err);
    out->event_count = census.count;
    if (census.count)
        widen(&out->range, census.span);
    is_read = is_read && read_checkpoints(&source, err) &&
              bb_details_visit_gaps(profile, take_gap, &source, err) &&
              bb_timeline_read_curves(&source, err) && bb_timeline_keep(&source, &census, err);
    bb_spans_join(&out->holes);
    bound_stacks(out, profile);
    bb_census_deinit(&census);
    bb_lane_index_deinit(&source.index);
    return is_read;
}

void bb_timeline_deinit(struct bb_timeline *timeline)
{
    bb_each(lane, &timeline->lanes) {
        bb_each(item, &lane->items)
            free(item->text);
        bb_vec_free(&lane->items);
    }
    bb_each(curve, &timeline->curves)
        bb_vec_free(&curve->points);
    bb_vec_free(&timeline->lanes);
    bb_vec_free(&timeline->blends);
    bb_vec_free(&timeline->curves);
    bb_vec_free(&timeline->stretches);
    bb_vec_free(&timeline->holes);
}
