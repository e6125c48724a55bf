#include "report/json.h"

#include "analysis/tables.h"
#include "base/text.h"

#include <math.h>
#include <yajl/yajl_gen.h>

#define SCHEMA 1

struct json {
    yajl_gen generator;
    const struct bb_analysis *analysis;
    const struct bb_profile *profile;
};

static void print(void *out, const char *text, size_t length)
{
    fwrite(text, 1, length, out);
}

/* Each of these takes a key, which is NULL inside a list. */

static void put_key(const struct json *json, const char *key)
{
    if (key)
        yajl_gen_string(json->generator, (const unsigned char *)key, strlen(key));
}

static void put_null(const struct json *json, const char *key)
{
    put_key(json, key);
    yajl_gen_null(json->generator);
}

static void put_text(const struct json *json, const char *key, const char *text)
{
    BB_AUTO_FREE char *valid = text ? bb_text_valid(text) : NULL;
    put_key(json, key);
    if (valid)
        yajl_gen_string(json->generator, (const unsigned char *)valid, strlen(valid));
    else
        yajl_gen_null(json->generator);
}

static void put_integer(const struct json *json, const char *key, int64_t value)
{
    put_key(json, key);
    if (value == BB_UNKNOWN)
        yajl_gen_null(json->generator);
    else
        yajl_gen_integer(json->generator, value);
}

static void put_ratio(const struct json *json, const char *key, double value)
{
    char text[32];
    put_key(json, key);
    if (isfinite(value))
        yajl_gen_number(json->generator, text, (size_t)snprintf(text, sizeof text, "%.9g", value));
    else
        yajl_gen_null(json->generator);
}

static void put_flag(const struct json *json, const char *key, bool value)
{
    put_key(json, key);
    yajl_gen_bool(json->generator, value);
}

static void begin_object(const struct json *json, const char *key)
{
    put_key(json, key);
    yajl_gen_map_open(json->generator);
}

static void end_object(const struct json *json)
{
    yajl_gen_map_close(json->generator);
}

static void begin_list(const struct json *json, const char *key)
{
    put_key(json, key);
    yajl_gen_array_open(json->generator);
}

static void end_list(const struct json *json)
{
    yajl_gen_array_close(json->generator);
}

static void put_causes(const struct json *json, const char *key, const struct bb_causes *causes)
{
    enum bb_cause order[BB_CAUSE_COUNT];
    bb_causes_rank(causes, order);
    begin_object(json, key);
    for (int at = 0; at < BB_CAUSE_COUNT && causes->ns[order[at]]; at++)
        put_integer(json, bb_cause_texts[order[at]].name, causes->ns[order[at]]);
    end_object(json);
}

static void put_file_and_line(const struct json *json, bb_id file, int64_t line)
{
    put_text(json, "file", file ? json->profile->files.items[file].path : NULL);
    put_integer(json, "line", line ? line : BB_UNKNOWN);
}

static void put_frame(const struct json *json, bb_id id)
{
    const struct bb_frame_row *frame = &json->profile->frames.items[id];
    put_file_and_line(json, frame->file, frame->line);
    put_text(json, "function", id ? json->profile->functions.items[frame->function].name : NULL);
}

static void put_run(const struct json *json)
{
    const struct bb_run_row *run = bb_analysis_run(json->analysis);
    begin_object(json, "run");
    put_text(json, "command", run->command);
    put_integer(json, "wall_ns", run->wall_ns);
    put_integer(json, "exit_code", run->exit_code);
    put_integer(json, "signal", run->signal);
    put_flag(json, "complete", run->is_complete);
    end_object(json);
}

static void put_verdict(const struct json *json)
{
    const struct bb_verdict *verdict = &json->analysis->verdict;
    begin_object(json, "verdict");
    put_text(json, "cause", verdict->ns ? bb_cause_texts[verdict->cause].name : NULL);
    put_ratio(json, "share",
              verdict->ns ? bb_share(verdict->causes.ns[verdict->cause], verdict->ns) : NAN);
    put_text(json, "text", json->analysis->headline);
    put_causes(json, "causes", &verdict->causes);
    end_object(json);

    put_causes(json, "causes", &verdict->whole);
    begin_object(json, "speedups");
    for (int cause = 0; cause < BB_CAUSE_COUNT; cause++)
        put_ratio(json, bb_cause_texts[cause].name, bb_speedup_of_run(verdict, cause));
    end_object(json);
}

static void put_findings(const struct json *json)
{
    begin_list(json, "findings");
    bb_each(finding, &json->analysis->findings) {
        begin_object(json, NULL);
        put_text(json, "cause", bb_cause_texts[finding->cause].name);
        put_text(json, "text", finding->text);
        put_frame(json, finding->frame);
        put_ratio(json, "speedup", finding->speedup);
        end_object(json);
    }
    end_list(json);
}

static void put_figures(const struct json *json, const struct bb_entry *entry)
{
    put_integer(json, "self_ns", bb_causes_sum(&entry->self.causes));
    put_integer(json, "total_ns", bb_causes_sum(&entry->total.causes));
    put_causes(json, "causes", &entry->total.causes);
    put_integer(json, "gpu_ns", json->analysis->gpu.is_measured ? entry->total.gpu_ns : BB_UNKNOWN);
    static const char *const unmeasured[] = { "calls", "flops", "bytes", "peak_bytes" };
    for (size_t i = 0; i < BB_COUNT(unmeasured); i++)
        put_null(json, unmeasured[i]);
}

static void put_functions(const struct json *json)
{
    bb_table functions = bb_table_of_functions(json->profile);
    begin_list(json, "functions");
    bb_each(entry, &functions) {
        const struct bb_function_row *function = &json->profile->functions.items[entry->id];
        begin_object(json, NULL);
        put_text(json, "name", function->name);
        put_file_and_line(json, function->file, function->line);
        put_figures(json, entry);
        end_object(json);
    }
    end_list(json);
    bb_vec_free(&functions);
}

static void put_lines(const struct json *json)
{
    bb_table lines = bb_table_of_lines(json->profile, json->analysis->sites);
    begin_list(json, "lines");
    bb_each(entry, &lines) {
        begin_object(json, NULL);
        put_frame(json, entry->id);
        put_figures(json, entry);
        end_object(json);
    }
    end_list(json);
    bb_vec_free(&lines);
}

static void put_processes(const struct json *json)
{
    const struct bb_profile *profile = json->profile;
    bb_table threads = bb_table_of_threads(profile, json->analysis->sites);
    /* Links each process's threads, in the table's order, by their indices plus one. */
    BB_AUTO_FREE size_t *first = bb_alloc(profile->processes.count, sizeof *first);
    BB_AUTO_FREE size_t *next = bb_alloc(threads.count + 1, sizeof *next);
    for (size_t at = threads.count; at > 0; at--) {
        bb_id process = profile->threads.items[threads.items[at - 1].id].process;
        next[at] = first[process];
        first[process] = at;
    }

    begin_list(json, "processes");
    for (size_t id = 1; id < profile->processes.count; id++) {
        const struct bb_process_row *process = &profile->processes.items[id];
        begin_object(json, NULL);
        put_integer(json, "pid", process->pid);
        put_text(json, "command", process->command);
        put_integer(json, "rank", process->rank);
        begin_list(json, "threads");
        for (size_t at = first[id]; at; at = next[at]) {
            const struct bb_entry *entry = &threads.items[at - 1];
            begin_object(json, NULL);
            put_integer(json, "tid", profile->threads.items[entry->id].tid);
            put_text(json, "name", profile->threads.items[entry->id].name);
            put_causes(json, "causes", &entry->total.causes);
            end_object(json);
        }
        end_list(json);
        end_object(json);
    }
    end_list(json);
    bb_vec_free(&threads);
}

static void put_devices(const struct json *json)
{
    begin_list(json, "devices");
    for (size_t id = 1; id < json->profile->devices.count; id++) {
        const struct bb_device_row *device = &json->profile->devices.items[id];
        begin_object(json, NULL);
        put_integer(json, "id", device->number);
        put_integer(json, "rank", json->profile->processes.items[device->process].rank);
        put_text(json, "name", device->name);
        put_integer(json, "busy_ns", device->busy_ns);
        put_integer(json, "span_ns", device->span_ns);
        put_integer(json, "compute_ns", device->compute_ns);
        put_integer(json, "comm_ns", device->comm_ns);
        put_integer(json, "comm_overlapped_ns",
                    device->compute_ns + device->comm_ns - device->kernel_ns);
        put_integer(json, "copy_ns", device->copy_ns);
        end_object(json);
    }
    end_list(json);
}

static void put_operations(const struct json *json, const char *key,
                           const bb_operation_totals *totals)
{
    begin_list(json, key);
    bb_each(total, totals) {
        const struct bb_operation_row *operation =
            &json->profile->operations.items[total->operation];
        if (!bb_operation_is_kernel(operation) && operation->kind != BB_OPERATION_API)
            continue;
        begin_object(json, NULL);
        put_text(json, "name", operation->name);
        put_integer(json, "calls", total->calls);
        put_integer(json, "total_ns", total->ns);
        if (bb_operation_is_kernel(operation))
            put_null(json, "metrics");
        end_object(json);
    }
    end_list(json);
}

static int by_busy_time(const void *a, const void *b)
{
    const struct bb_stream_row *left = a, *right = b;
    return left->busy_ns != right->busy_ns ? BB_COMPARE(right->busy_ns, left->busy_ns)
                                           : BB_COMPARE(left->number, right->number);
}

static void put_streams(const struct json *json)
{
    BB_VEC(struct bb_stream_row) streams = { 0 };
    for (size_t id = 1; id < json->profile->streams.count; id++)
        bb_vec_push(&streams, json->profile->streams.items[id]);
    bb_vec_sort(&streams, by_busy_time);
    begin_list(json, "streams");
    bb_each(stream, &streams) {
        begin_object(json, NULL);
        put_integer(json, "device", json->profile->devices.items[stream->device].number);
        put_integer(json, "id", stream->number);
        put_text(json, "kind", stream->kind);
        put_integer(json, "busy_ns", stream->busy_ns);
        put_null(json, "blocked_by_default_stream_ns");
        end_object(json);
    }
    end_list(json);
    bb_vec_free(&streams);
}

static void put_gpu(const struct json *json)
{
    const struct bb_gpu_analysis *gpu = &json->analysis->gpu;
    if (!gpu->is_measured) {
        put_null(json, "gpu");
        return;
    }
    begin_object(json, "gpu");
    put_integer(json, "kernel_count", gpu->kernel_count);
    put_integer(json, "kernel_ns", gpu->kernel_ns);
    put_integer(json, "kernels_with_launch", gpu->kernels_with_launch);
    put_integer(json, "copy_count", gpu->copy_count);
    put_integer(json, "copy_bytes", gpu->copy_bytes);
    put_ratio(json, "concurrency", gpu->concurrency);
    put_null(json, "idle_causes");
    put_devices(json);
    put_operations(json, "kernels", &gpu->work);
    put_operations(json, "api", &gpu->api);
    put_streams(json);
    end_object(json);
}

static void put_quality(const struct json *json)
{
    begin_object(json, "quality");
    for (int which = 0; which < BB_QUALITY_COUNT; which++) {
        bool is_moot = which == BB_QUALITY_LOST_GPU_RECORDS && !json->analysis->gpu.is_measured;
        put_integer(json, bb_quality_names[which],
                    is_moot ? BB_UNKNOWN : bb_profile_quality(json->profile, which));
    }
    begin_list(json, "notes");
    bb_each(note, &json->analysis->notes)
        put_text(json, NULL, *note);
    end_list(json);
    end_object(json);
}

void bb_json_write(FILE *out, const struct bb_analysis *analysis)
{
    struct json json = { bb_allocated(yajl_gen_alloc(NULL)), analysis, &analysis->profile };
    yajl_gen_config(json.generator, yajl_gen_print_callback, print, out);
    yajl_gen_config(json.generator, yajl_gen_beautify, 1);
    yajl_gen_config(json.generator, yajl_gen_indent_string, " ");
    begin_object(&json, NULL);
    put_integer(&json, "schema", SCHEMA);
    put_run(&json);
    put_verdict(&json);
    put_findings(&json);
    put_functions(&json);
    put_lines(&json);
    put_processes(&json);
    static const char *const unmeasured[] = { "phases", "steps", "layers", "operators",
                                              "memory", "flops", "ranks" };
    for (size_t i = 0; i < BB_COUNT(unmeasured); i++)
        put_null(&json, unmeasured[i]);
    put_gpu(&json);
    put_quality(&json);
    end_object(&json);
    yajl_gen_free(json.generator);
}
