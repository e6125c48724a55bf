/* Resources and other readings, as counters below their process or device. */

#include "report/export/perfetto.h"
#include "report/labels.h"

#include <string.h>

struct counter {
    struct counter_key {
        bb_id metric, run, process, device;
    } key;
    bb_track_uuid track;
};

struct writer {
    struct bb_perfetto *perfetto;
    struct bb_map counters;
    bb_track_uuid *wholes; /* By recording: for what belongs to no process or device. */
};

static const char *unit_of(const struct bb_metric_row *metric)
{
    enum bb_resource resource = bb_resource_named(metric->name);
    return resource < BB_RESOURCE_COUNT ? bb_resource_level_unit(resource) : metric->unit;
}

static bb_track_uuid parent_of(struct writer *writer, const struct bb_series_row *reading)
{
    struct bb_perfetto *perfetto = writer->perfetto;
    const struct bb_profile *profile = perfetto->profile;
    if (reading->device || reading->process)
        return reading->device ? perfetto->devices[reading->device]
                               : perfetto->processes[reading->process];
    if (!writer->wholes[reading->run]) {
        bb_id process = (bb_id)profile->processes.count - 1;
        while (process && profile->processes.items[process].run != reading->run)
            process--;
        BB_AUTO_FREE char *name = bb_label_with_rank(profile, process, "Whole program and machine");
        writer->wholes[reading->run] = bb_track_named(&perfetto->tracks, 0, name);
    }
    return writer->wholes[reading->run];
}

static void put_reading(void *context, const void *row)
{
    struct writer *writer = context;
    const struct bb_series_row *reading = row;
    struct bb_perfetto *perfetto = writer->perfetto;
    struct counter_key key = { reading->metric, reading->run, reading->process, reading->device };
    struct counter *counter = bb_map_put(&writer->counters, &key, NULL);
    const struct bb_metric_row *metric = &perfetto->profile->metrics.items[key.metric];
    if (!counter->track)
        counter->track = bb_track_of_counter(&perfetto->tracks, parent_of(writer, reading),
                                             metric->name, unit_of(metric));
    bb_track_count(&perfetto->tracks, counter->track,
                   reading->time_ns + bb_perfetto_shift(perfetto, key.run), reading->value);
}

bool bb_perfetto_put_counters(struct bb_perfetto *perfetto, struct bb_error *err)
{
    const struct bb_profile *profile = perfetto->profile;
    BB_AUTO_FREE bb_track_uuid *wholes = bb_alloc(profile->runs.count, sizeof *wholes);
    struct writer writer = { perfetto, BB_MAP_OF(struct counter), wholes };
    bool is_read =
        bb_details_visit(profile, BB_DETAIL_RESOURCE_LEVELS, put_reading, &writer, err) &&
        bb_details_visit(profile, BB_DETAIL_READINGS, put_reading, &writer, err);
    bb_map_free(&writer.counters);
    return is_read;
}
