#include "import/readings.h"

#define STRETCHES 2000

enum quantity { HOST_ALLOCATED, GPU_ALLOCATED, GPU_RESERVED };

struct point {
    int64_t time, value;
};

struct series {
    struct series_key {
        uint32_t quantity, device;
    } key;
    uint32_t metric;
    struct point peak, last; /* Of the stretch that is not written yet. */
};

void bb_readings_init(struct bb_readings *readings, const struct bb_trace *trace, uint32_t process)
{
    *readings = (struct bb_readings){ .trace = trace,
                                      .process = process,
                                      .stretch_ns = (trace->last - trace->first) / STRETCHES + 1,
                                      .series = BB_MAP_OF(struct series) };
}

static void write_point(const struct bb_readings *readings, const struct series *series,
                        struct point point)
{
    bb_writer_put_all(bb_trace_writer(readings->trace), BB_ROW_READING, point.time, series->metric,
                      readings->process, series->key.device, BB_MAX(point.value, 0));
}

static void write_stretch(const struct bb_readings *readings, const struct series *series)
{
    write_point(readings, series, series->peak);
    if (series->last.value != series->peak.value)
        write_point(readings, series, series->last);
}

static void add(struct bb_readings *readings, struct series_key key, struct point point,
                bool is_change)
{
    static const char *const names[] = { BB_METRIC_HOST_ALLOCATED, BB_METRIC_GPU_ALLOCATED,
                                         BB_METRIC_GPU_RESERVED };
    const struct bb_trace *trace = readings->trace;
    bool is_first;
    struct series *series = bb_map_put(&readings->series, &key, &is_first);
    if (is_first)
        series->metric = bb_catalog_metric(trace->glossary->catalog, names[key.quantity], "bytes",
                                           trace->source);
    if (is_first && is_change)
        bb_writer_note(bb_trace_writer(trace), "The trace gives only changes in memory, so what "
                                               "was allocated before it began is not counted.");
    if (is_change)
        point.value = BB_CLAMP(series->last.value + point.value, INT64_MIN / 2, INT64_MAX / 2);
    bool begins_stretch =
        point.time / readings->stretch_ns != series->last.time / readings->stretch_ns;
    if (begins_stretch && !is_first)
        write_stretch(readings, series);
    if (is_first || begins_stretch || point.value > series->peak.value)
        series->peak = point;
    series->last = point;
}

void bb_readings_add(struct bb_readings *readings, const struct bb_event *event)
{
    struct point allocated = { event->start, event->memory.allocated };
    if (event->memory.device == BB_NO_NUMBER) {
        add(readings, (struct series_key){ HOST_ALLOCATED, 0 }, allocated, event->memory.is_change);
        return;
    }
    const struct bb_trace_device *device =
        bb_map_find(&readings->trace->devices, &event->memory.device);
    /* A device on which no work ran has no row, so its readings are the process's alone. */
    uint32_t id = device ? device->row.id : 0;
    add(readings, (struct series_key){ GPU_ALLOCATED, id }, allocated, event->memory.is_change);
    if (event->memory.reserved != BB_NO_NUMBER)
        add(readings, (struct series_key){ GPU_RESERVED, id },
            (struct point){ event->start, event->memory.reserved }, false);
}

void bb_readings_finish(struct bb_readings *readings)
{
    bb_map_each(const struct series, series, &readings->series)
        write_stretch(readings, series);
    bb_map_free(&readings->series);
}
