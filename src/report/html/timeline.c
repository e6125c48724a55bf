/* The timeline's payload, whose types are in web/timeline_types.d.ts. A lane is written as columns
 * of small numbers, which compress well and parse fast. */
#include "analysis/timeline/timeline.h"
#include "analysis/wording.h"
#include "base/text.h"
#include "report/html/payloads.h"
#include "report/html/timeline_tables.h"

#include <inttypes.h>

#define BLEND (-1)         /* In place of a cause. */
#define WHOLE_SHARE 1000.0 /* A blend's shares are in thousandths. */
#define NAME_COLUMNS 200

static const char *const kind_names[BB_LANE_KIND_COUNT] = {
    [BB_LANE_STEPS] = "steps", [BB_LANE_CHECKPOINTS] = "checkpoints", [BB_LANE_THREAD] = "thread",
    [BB_LANE_API] = "api",     [BB_LANE_STREAM] = "stream",
};

enum column {
    GAP,
    NS,
    CAUSE,
    STACK,
    OPERATION,
    SCOPE,
    GEOMETRY,
    BYTES,
    LAUNCH_LANE,
    LAUNCH,
    MARK,
    NUMBER
};

#define OF(kind) (1 << BB_LANE_##kind)
#define OF_ALL ((1 << BB_LANE_KIND_COUNT) - 1)

static const struct {
    const char *key;
    int kinds;
} columns[] = {
    [GAP] = { "gaps", OF_ALL },
    [NS] = { "lengths", OF_ALL },
    [CAUSE] = { "causes", OF_ALL },
    [STACK] = { "stacks", OF_ALL & ~OF(STEPS) },
    [OPERATION] = { "operations", OF(API) | OF(STREAM) },
    [SCOPE] = { "scopes", OF(API) | OF(STREAM) },
    [GEOMETRY] = { "geometries", OF(STREAM) },
    [BYTES] = { "bytes", OF(STREAM) },
    [LAUNCH_LANE] = { "launch_lanes", OF(STREAM) },
    [LAUNCH] = { "launch_steps", OF(STREAM) },
    [MARK] = { "marks", OF(STEPS) },
    [NUMBER] = { "numbers", OF(STEPS) },
};

static int64_t cell(struct bb_timeline_tables *tables, enum column column,
                    const struct bb_lane_item *item, const struct bb_lane_item *previous)
{
    const struct bb_event_row *event = &item->event;
    switch (column) {
    case GAP:
        return event->start_ns - previous->event.start_ns - previous->event.ns;
    case NS:
        return event->ns;
    case CAUSE:
        return item->blend ? BLEND : event->cause;
    case STACK:
        return bb_timeline_tables_use(tables, BB_TIMELINE_STACKS, event->stack);
    case OPERATION:
        return bb_timeline_tables_use(tables, BB_TIMELINE_OPERATIONS, event->operation);
    case SCOPE:
        return bb_timeline_tables_use(tables, BB_TIMELINE_SCOPES, event->scope);
    case GEOMETRY:
        return bb_timeline_tables_use(tables, BB_TIMELINE_GEOMETRIES, event->geometry);
    case BYTES:
        return event->bytes;
    case LAUNCH_LANE:
        return item->launch_lane;
    case LAUNCH:
        return (int64_t)item->launch - previous->launch;
    case MARK:
        return item->mark;
    default:
        return item->number;
    }
}

/* The count of its events, and then each cause with its share. */
static void write_blend(const struct bb_json *json, const struct bb_blend *blend, int64_t ns)
{
    bb_json_list(json, NULL);
    bb_json_integer(json, NULL, blend->count);
    for (int cause = 0; cause <= BB_NO_CAUSE; cause++)
        if (blend->ns[cause]) {
            bb_json_integer(json, NULL, cause);
            bb_json_rounded(json, NULL, WHOLE_SHARE * (double)blend->ns[cause] / (double)ns);
        }
    bb_json_end_list(json);
}

static void write_name(const struct bb_json *json, const char *key, const char *name)
{
    BB_AUTO_FREE char *printable = bb_text_printable(name ? name : "", NAME_COLUMNS);
    bb_json_text(json, key, printable);
}

static void write_identity(const struct bb_json *json, const struct bb_lane *lane)
{
    const struct bb_profile *profile = json->profile;
    bb_json_text(json, "kind", kind_names[lane->kind]);
    bb_json_integer(json, "id", lane->id);
    bb_json_integer(json, "process", lane->process);
    bb_json_flag(json, "is_idle", lane->is_idle);
    if (lane->kind == BB_LANE_STREAM) {
        const struct bb_stream_row *stream = &profile->streams.items[lane->id];
        const struct bb_device_row *device = &profile->devices.items[stream->device];
        write_name(json, "name", device->name);
        bb_json_integer(json, "number", stream->number);
        bb_json_integer(json, "device", device->number);
        bb_json_integer(json, "busy_ns", stream->busy_ns);
    } else if (lane->kind >= BB_LANE_THREAD) {
        write_name(json, "name", profile->threads.items[lane->id].name);
        bb_json_integer(json, "number", profile->threads.items[lane->id].tid);
    }
}

static void write_lane(struct bb_timeline_tables *tables, const struct bb_timeline *timeline,
                       const struct bb_lane *lane)
{
    static const struct bb_lane_item before_all;
    const struct bb_json *json = tables->json;
    bb_json_object(json, NULL);
    write_identity(json, lane);
    for (size_t column = 0; column < BB_COUNT(columns); column++) {
        bb_json_list(json, columns[column].key);
        if (columns[column].kinds & (1 << lane->kind))
            bb_each(item, &lane->items)
                bb_json_integer(
                    json, NULL,
                    cell(tables, column, item, item == lane->items.items ? &before_all : item - 1));
        bb_json_end_list(json);
    }
    bb_json_list(json, "texts");
    bb_each(item, &lane->items)
        if (item->text)
            bb_json_text(json, NULL, item->text);
    bb_json_end_list(json);
    bb_json_list(json, "blends");
    bb_each(item, &lane->items)
        if (item->blend)
            write_blend(json, &timeline->blends.items[item->blend - 1], item->event.ns);
    bb_json_end_list(json);
    bb_json_end_object(json);
}

static void write_processes(const struct bb_json *json, const struct bb_timeline *timeline)
{
    const struct bb_rank *straggler = json->analysis->ranks.straggler;
    bb_id previous = -1;
    bb_json_list(json, "processes");
    bb_each(lane, &timeline->lanes) {
        if (lane->process == previous)
            continue;
        previous = lane->process;
        const struct bb_process_row *process = &json->profile->processes.items[lane->process];
        bb_json_object(json, NULL);
        bb_json_integer(json, "id", lane->process);
        bb_json_integer(json, "run", process->run);
        bb_json_integer(json, "pid", process->pid);
        bb_json_integer(json, "rank", process->rank);
        bb_json_flag(json, "is_child", process->parent != 0);
        bb_json_flag(json, "is_straggler", straggler && straggler->run == process->run);
        write_name(json, "command", process->command);
        bb_json_end_object(json);
    }
    bb_json_end_list(json);
}

static void write_curve(const struct bb_json *json, const struct bb_curve *curve)
{
    int64_t number = json->profile->devices.items[curve->device].number;
    bb_json_object(json, NULL);
    bb_json_text(json, "title",
                 curve->device ? bb_say("GPU %" PRId64 " %s", number, curve->title).text
                               : curve->title);
    bb_json_text(json, "unit", curve->unit);
    bb_json_integer(json, "run", curve->run);
    bb_json_integer(json, "process", curve->process);
    bb_json_flag(json, "is_thinned", curve->is_thinned);
    bb_json_list(json, "gaps");
    bb_each(point, &curve->points)
        bb_json_integer(json, NULL,
                        point->time_ns - (point == curve->points.items ? 0 : point[-1].time_ns));
    bb_json_end_list(json);
    bb_json_list(json, "values");
    bb_each(point, &curve->points)
        bb_json_verbatim(json, NULL, bb_say("%.4g", point->value).text);
    bb_json_end_list(json);
    bb_json_end_object(json);
}

static void write_span(const struct bb_json *json, const char *key, struct bb_interval span)
{
    bb_json_object(json, key);
    bb_json_integer(json, "from", span.from_ns);
    bb_json_integer(json, "to", span.to_ns);
    bb_json_end_object(json);
}

static void write_spans(const struct bb_json *json, const char *key, const bb_intervals *spans)
{
    bb_json_list(json, key);
    bb_each(span, spans)
        write_span(json, NULL, *span);
    bb_json_end_list(json);
}

static bool are_clocks_aligned(const struct bb_profile *profile)
{
    bb_each(run, &profile->runs)
        if (run->offset_ns)
            return true;
    return profile->runs.count <= 2;
}

static void write_summary(const struct bb_json *json, const struct bb_timeline *timeline)
{
    write_span(json, "range", timeline->range);
    write_spans(json, "stretches", &timeline->stretches);
    write_spans(json, "holes", &timeline->holes);
    bb_json_flag(json, "is_sampled", !bb_analysis_run(json->analysis)->is_imported);
    bb_json_flag(json, "is_aligned", are_clocks_aligned(json->profile));
    bb_json_integer(json, "main_thread", timeline->main_thread);
    bb_json_integer(json, "event_count", timeline->event_count);
    bb_json_integer(json, "kept_count", timeline->kept_count);
    bb_json_object(json, "left_out");
    bb_json_integer(json, "runs", timeline->left_out.runs);
    bb_json_integer(json, "threads", timeline->left_out.threads);
    bb_json_integer(json, "streams", timeline->left_out.streams);
    bb_json_integer(json, "checkpoints", timeline->left_out.checkpoints);
    bb_json_integer(json, "stacks", timeline->left_out.stacks);
    bb_json_end_object(json);
    bb_json_list(json, "causes");
    for (int cause = 0; cause < BB_CAUSE_COUNT; cause++)
        bb_json_text(json, NULL, bb_cause_texts[cause].name);
    bb_json_end_list(json);
}

bool bb_payload_timeline(const struct bb_json *json, struct bb_error *err)
{
    BB_AUTO(bb_timeline_deinit) struct bb_timeline timeline;
    if (!bb_timeline_read(json->analysis, &timeline, err))
        return false;
    if (!timeline.event_count)
        return true;
    write_summary(json, &timeline);
    write_processes(json, &timeline);
    bb_json_list(json, "curves");
    bb_each(curve, &timeline.curves)
        write_curve(json, curve);
    bb_json_end_list(json);
    struct bb_timeline_tables tables = bb_timeline_tables_begin(json);
    bb_json_list(json, "lanes");
    bb_each(lane, &timeline.lanes)
        write_lane(&tables, &timeline, lane);
    bb_json_end_list(json);
    return bb_timeline_tables_end(&tables, err);
}
