/* Findings on how the program uses its GPU. Each gain is that of a replay. */
#include "base/gpu.h"
#include "analysis/findings/draft.h"
#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>

/* Fewer calls from one line are set-up rather than a loop. */
#define FEWEST_SYNCS 3
#define FEWEST_IN_LOOP 10
#define FEWEST_LAUNCHES 100

#define SLOWEST_ALLOCATION (100 * BB_MS)

#define FIRST_WITH_TENSOR_CORES 70
#define FIRST_WITH_TF32 80

/* How much a row of calls or work matters to a finding; negative if it is no part of it. */
typedef int64_t weigher(const struct bb_operation_row *operation, const struct bb_work_row *row);

struct evidence {
    struct bb_work_sum all;
    int64_t weight;
    bb_id operation, stack;      /* The heaviest at the line. */
    struct bb_work_sum heaviest; /* That operation's rows there, */
    int64_t threads;             /* and how many threads they are from. */
};

static bool is_shown(const struct bb_draft *draft, const struct bb_work_row *row)
{
    const struct bb_profile *profile = draft->profile;
    bb_id process = row->stream
                        ? profile->devices.items[profile->streams.items[row->stream].device].process
                        : profile->threads.items[row->thread].process;
    return profile->processes.items[process].run == draft->analysis->ranks.shown;
}

/* Each row's line. One that both launches and waits is likely a wrapper of the whole API, and then
 * its caller says more. The caller frees them. */
static bb_id *find_lines(const struct bb_draft *draft, const bb_work_rows *rows)
{
    const struct bb_profile *profile = draft->profile;
    const struct bb_site_facts *sites = draft->analysis->sites;
    const unsigned both = 1U << BB_CALL_LAUNCH | 1U << BB_CALL_SYNC;
    BB_AUTO_FREE unsigned *kinds = bb_alloc(profile->frames.count, sizeof *kinds);
    bb_each(row, &profile->api_time)
        kinds[sites[row->stack].frame] |=
            1U << bb_call_kind_of(profile->operations.items[row->operation].name);
    bb_id *lines = bb_alloc(rows->count + 1, sizeof *lines);
    for (size_t i = 0; i < rows->count; i++) {
        const struct bb_site_facts *site = &sites[rows->items[i].stack];
        lines[i] = (kinds[site->frame] & both) == both ? site->origin : site->frame;
    }
    return lines;
}

/* Points the draft at the heaviest line with at least `fewest` calls. False if there is none. */
static bool gather(struct bb_draft *draft, const bb_work_rows *rows, weigher *weigh, int64_t fewest,
                   struct evidence *out)
{
    const struct bb_profile *profile = draft->profile;
    BB_AUTO_FREE bb_id *line_of = find_lines(draft, rows);
    BB_AUTO_FREE int64_t *weights = bb_alloc(rows->count + 1, sizeof *weights);
    BB_AUTO_FREE int64_t *calls = bb_alloc(profile->frames.count, sizeof *calls);
    for (size_t i = 0; i < rows->count; i++) {
        const struct bb_work_row *row = &rows->items[i];
        weights[i] =
            is_shown(draft, row) ? weigh(&profile->operations.items[row->operation], row) : -1;
        calls[line_of[i]] += weights[i] >= 0 ? row->calls : 0;
    }
    *out = (struct evidence){ 0 };
    struct bb_tally lines = { 0 }, operations = { 0 }, stacks = { 0 };
    for (size_t i = 0; i < rows->count; i++) {
        bb_id line = line_of[i];
        if (weights[i] >= 0 && calls[line] >= fewest) {
            bb_tally_add(&lines, line, weights[i]);
            bb_work_sum_add(&out->all, &rows->items[i]);
        }
    }
    out->weight = lines.total_ns;
    draft->frame = bb_tally_finish(&lines).id;
    for (size_t i = 0; i < rows->count; i++) {
        if (weights[i] >= 0 && line_of[i] == draft->frame) {
            bb_tally_add(&operations, rows->items[i].operation, weights[i]);
            bb_tally_add(&stacks, rows->items[i].stack, weights[i]);
        }
    }
    out->operation = bb_tally_finish(&operations).id;
    out->stack = bb_tally_finish(&stacks).id;
    BB_AUTO_FREE bool *is_counted = bb_alloc(profile->threads.count, sizeof *is_counted);
    for (size_t i = 0; i < rows->count; i++) {
        const struct bb_work_row *row = &rows->items[i];
        if (weights[i] >= 0 && line_of[i] == draft->frame && row->operation == out->operation) {
            bb_work_sum_add(&out->heaviest, row);
            out->threads += !is_counted[row->thread];
            is_counted[row->thread] = true;
        }
    }
    return out->weight > 0;
}

static struct bb_phrase name_of(const struct bb_draft *draft, bb_id operation)
{
    return bb_say_short_name(draft->profile->operations.items[operation].name);
}

/* ", most of all in step (train.py:7)", where that is known. */
static struct bb_phrase say_where(const struct bb_draft *draft)
{
    return draft->frame ? bb_say(", most of all in %s", bb_draft_place(draft).text)
                        : (struct bb_phrase){ "" };
}

static int64_t weigh_tiny(const struct bb_operation_row *operation, const struct bb_work_row *row)
{
    bool is_tiny = operation->kind == BB_OPERATION_KERNEL && row->calls &&
                   row->ns / row->calls < BB_TINY_KERNEL_NS;
    return is_tiny && row->thread ? row->calls - row->graph_calls : -1;
}

static bool tiny_kernels(struct bb_draft *draft)
{
    const struct bb_causes *causes = &draft->analysis->verdict.causes;
    bool is_python = causes->ns[BB_CAUSE_PYTHON] > causes->ns[BB_CAUSE_NATIVE];
    bb_draft_begin(draft, "tiny_kernels", is_python ? BB_CAUSE_PYTHON : BB_CAUSE_NATIVE,
                   BB_CHANGE_NO_LAUNCH_GAPS);
    struct evidence found;
    if (!gather(draft, &draft->profile->gpu_time, weigh_tiny, 1, &found) ||
        found.weight < FEWEST_LAUNCHES)
        return false;
    draft->replaces_its_cause = true;
    draft->evidence =
        bb_say("The GPU waits for launches: %s kernels run for only %s each%s.",
               bb_say_count(found.all.calls).text, bb_say_time(found.all.ns / found.all.calls).text,
               say_where(draft).text);
    draft->remedy = bb_say("Use CUDA graphs, torch.compile or a larger batch");
    return true;
}

static int64_t weigh_sync(const struct bb_operation_row *operation, const struct bb_work_row *row)
{
    enum bb_call_kind kind = bb_call_kind_of(operation->name);
    return kind == BB_CALL_SYNC || (kind == BB_CALL_COPY && row->waited_ns) ? row->waited_ns : -1;
}

static bool is_upload(const struct bb_operation_row *operation)
{
    return operation->kind == BB_OPERATION_COPY && bb_ends_with(operation->name, "to device") &&
           !strstr(operation->name, "from device");
}

/* Whether all the work from that stack is copies to the GPU, as from tensor.to(device). */
static bool only_uploads(const struct bb_profile *profile, bb_id stack)
{
    bool uploads = false;
    bb_each(row, &profile->gpu_time) {
        if (row->stack == stack && !is_upload(&profile->operations.items[row->operation]))
            return false;
        uploads |= row->stack == stack;
    }
    return stack && uploads;
}

static bool sync_in_loop(struct bb_draft *draft)
{
    bb_draft_begin(draft, "sync_in_loop", BB_CAUSE_GPU, BB_CHANGE_NO_SYNCS);
    struct evidence found;
    if (!gather(draft, &draft->profile->api_time, weigh_sync, FEWEST_SYNCS, &found))
        return false;
    /* The replay also removed the waits of other lines, which are in no loop. */
    draft->saved_ns = BB_MIN(draft->saved_ns, found.all.ns);
    draft->evidence = bb_say(
        "%s waits for the GPU in %s calls such as %s, for %s%s, and queues no more meanwhile.",
        draft->frame ? bb_draft_place(draft).text : "The host",
        bb_say_count(found.heaviest.calls).text, name_of(draft, found.operation).text,
        bb_say_time(found.heaviest.waited_ns).text,
        found.threads > 1 ? bb_say(" over %" PRId64 " threads", found.threads).text : "");
    draft->remedy =
        only_uploads(draft->profile, found.stack)
            ? bb_say("It only copies to the GPU, so do that from pinned memory with "
                     "non_blocking=True")
            : bb_say("Leave results on the GPU, and call .item(), .cpu() or print less often");
    return true;
}

static bool is_small(const struct bb_work_row *row)
{
    return (double)row->bytes < (double)row->calls * BB_SMALL_COPY_BYTES;
}

static int64_t weigh_pageable(const struct bb_operation_row *operation,
                              const struct bb_work_row *row)
{
    bool is_pageable = operation->kind == BB_OPERATION_COPY && strstr(operation->name, "pageable");
    return is_pageable && !is_small(row) ? row->ns : -1;
}

static bool pageable_copies(struct bb_draft *draft)
{
    bb_draft_begin(draft, "pageable_copies", BB_CAUSE_TRANSFER, BB_CHANGE_PINNED_COPIES);
    struct evidence found;
    if (!gather(draft, &draft->profile->gpu_time, weigh_pageable, 1, &found))
        return false;
    draft->replaces_its_cause = true;
    draft->evidence =
        bb_say("Copies of pageable memory move %s at %s/s and hold the host up%s.",
               bb_say_bytes((double)found.all.bytes).text,
               bb_say_bytes(bb_work_sum_bytes_per_second(&found.all)).text, say_where(draft).text);
    draft->remedy = bb_say("Pin that memory, and copy without blocking on a stream of its own");
    return true;
}

static int64_t weigh_small(const struct bb_operation_row *operation, const struct bb_work_row *row)
{
    return is_upload(operation) && is_small(row) ? row->calls : -1;
}

static bool small_copies(struct bb_draft *draft)
{
    bb_draft_begin(draft, "small_copies", BB_CAUSE_TRANSFER, BB_CHANGE_NO_SMALL_COPIES);
    struct evidence found;
    if (!gather(draft, &draft->profile->gpu_time, weigh_small, FEWEST_IN_LOOP, &found))
        return false;
    draft->replaces_its_cause = true;
    draft->evidence = bb_say(
        "%s copies to the GPU move only %s each%s.", bb_say_count(found.all.calls).text,
        bb_say_bytes(bb_share(found.all.bytes, found.all.calls)).text, say_where(draft).text);
    draft->remedy = bb_say("Gather them into one, or make those values on the GPU");
    return true;
}

static bool is_on_default_stream(const struct bb_profile *profile, const struct bb_work_row *row)
{
    const char *kind = profile->streams.items[row->stream].kind;
    return kind && strcmp(kind, "default") == 0;
}

static bool default_stream(struct bb_draft *draft)
{
    bb_draft_begin(draft, "default_stream", BB_CAUSE_GPU, BB_CHANGE_NO_DEFAULT_STREAM);
    struct bb_tally lines = { 0 };
    int64_t held_ns = 0;
    bb_each(row, &draft->profile->gpu_time) {
        held_ns += is_shown(draft, row) ? row->held_by_default_ns : 0;
        if (is_shown(draft, row) && is_on_default_stream(draft->profile, row))
            bb_tally_add(&lines, draft->analysis->sites[row->stack].origin, row->ns);
    }
    draft->frame = bb_tally_finish(&lines).id;
    draft->replaces_its_cause = true;
    draft->evidence = bb_say("Work on the legacy default stream%s%s serialises the other streams: "
                             "kernels were held back for %s in all.",
                             draft->frame ? ", from " : "",
                             draft->frame ? bb_say("%s,", bb_draft_place(draft).text).text : "",
                             bb_say_time(held_ns).text);
    draft->remedy = bb_say("Give it a stream of its own, or make the others non-blocking");
    return held_ns > 0;
}

static int64_t weigh_allocation(const struct bb_operation_row *operation,
                                const struct bb_work_row *row)
{
    return bb_call_kind_of(operation->name) == BB_CALL_MEMORY ? row->ns : -1;
}

/* CUDA and its libraries start up inside the first such call. */
static int64_t weigh_routine_allocation(const struct bb_operation_row *operation,
                                        const struct bb_work_row *row)
{
    bool is_start = row->max_ns > row->ns / 2 && row->max_ns > SLOWEST_ALLOCATION;
    return is_start ? -1 : weigh_allocation(operation, row);
}

static bool allocation(struct bb_draft *draft)
{
    bb_draft_begin(draft, "allocation", BB_CAUSE_NATIVE, BB_CHANGE_NO_ALLOCATION);
    struct evidence in_loop, anywhere;
    gather(draft, &draft->profile->api_time, weigh_allocation, 1, &anywhere);
    if (!gather(draft, &draft->profile->api_time, weigh_routine_allocation, FEWEST_IN_LOOP,
                &in_loop))
        return false;
    /* The replay also removed those made once, which have to stay. */
    int64_t once_ns =
        anywhere.all.ns - anywhere.all.waited_ns - in_loop.all.ns + in_loop.all.waited_ns;
    draft->saved_ns = BB_MAX(draft->saved_ns - once_ns, 0);
    draft->replaces_its_cause = true;
    draft->evidence =
        bb_say("%s calls such as %s allocate or free memory, and take %s%s.",
               bb_say_count(in_loop.all.calls).text, name_of(draft, in_loop.operation).text,
               bb_say_time(in_loop.all.ns).text, say_where(draft).text);
    draft->remedy = bb_say("Allocate once and reuse, and do not empty the cache in the loop");
    return true;
}

static int64_t weigh_collective(const struct bb_operation_row *operation,
                                const struct bb_work_row *row)
{
    return operation->kind == BB_OPERATION_COLLECTIVE ? row->ns : -1;
}

static bool exposed_communication(struct bb_draft *draft)
{
    const struct bb_analysis *analysis = draft->analysis;
    bb_draft_begin(draft, "exposed_comm", BB_CAUSE_COMM, BB_CAUSE_COMM);
    struct evidence found;
    if (!gather(draft, &draft->profile->gpu_time, weigh_collective, 1, &found))
        return false;
    int64_t comm_ns = 0, hidden_ns = 0;
    for (size_t id = 1; id < draft->profile->devices.count; id++) {
        const struct bb_device_row *device = &draft->profile->devices.items[id];
        if (draft->profile->processes.items[device->process].run == analysis->ranks.shown) {
            comm_ns += device->comm_ns;
            hidden_ns += analysis->gpu.devices[id].comm_overlapped_ns;
        }
    }
    draft->replaces_its_cause = true;
    draft->evidence =
        bb_say("Communication takes %s%s, and %s of it is hidden beside other kernels.",
               bb_say_time(comm_ns).text, say_where(draft).text,
               hidden_ns ? bb_say_percent(bb_share(hidden_ns, comm_ns)).text : "none");
    const struct bb_rank *late = analysis->ranks.straggler;
    draft->remedy =
        late ? bb_say("Rank %" PRId64 " comes late to it, so start there", late->number)
             : bb_say("Overlap it with compute or send less, and check that no rank is late");
    return true;
}

static int64_t weigh_fp32(const struct bb_operation_row *operation, const struct bb_work_row *row)
{
    return bb_kernel_is_plain_fp32_product(operation->name) ? row->ns : -1;
}

static bool fp32_products(struct bb_draft *draft)
{
    bb_draft_begin(draft, "fp32_products", BB_CAUSE_GPU, BB_CHANGE_TENSOR_CORES);
    int64_t capability = 0;
    bb_each(device, &draft->profile->devices)
        capability = BB_MAX(capability, device->capability);
    struct evidence found;
    if ((capability && capability < FIRST_WITH_TENSOR_CORES) ||
        !gather(draft, &draft->profile->gpu_time, weigh_fp32, 1, &found))
        return false;
    draft->replaces_its_cause = true;
    draft->evidence = bb_say("FP32 products such as %s take %s off the tensor cores%s.",
                             name_of(draft, found.operation).text, bb_say_time(found.all.ns).text,
                             say_where(draft).text);
    draft->remedy = bb_say("Use %s; if they then run %d times as fast",
                           capability >= FIRST_WITH_TF32
                               ? "torch.autocast or set_float32_matmul_precision('high')"
                               : "torch.autocast",
                           BB_TENSOR_CORE_GAIN);
    return true;
}

static const char *throttle_remedy(double reasons)
{
    return bb_throttled_by(reasons, BB_THROTTLING_HEAT) ? "It is too hot: check its cooling"
           : bb_throttled_by(reasons, BB_THROTTLING_POWER_CAP)
               ? "It is at its power limit: raise that with nvidia-smi -pl"
               : "Check its power supply and cooling with nvidia-smi -q";
}

static bool throttled(struct bb_draft *draft)
{
    struct bb_uses *const *devices = draft->analysis->resources.devices;
    bb_id slowest = 0;
    double share = 1;
    for (bb_id device = 1; device < (bb_id)draft->profile->devices.count; device++) {
        if (devices[device]->of[BB_RESOURCE_GPU_CLOCK_SHARE].mean < share) {
            share = devices[device]->of[BB_RESOURCE_GPU_CLOCK_SHARE].mean;
            slowest = device;
        }
    }
    const struct bb_hotspot *hotspot = bb_verdict_hotspot(&draft->analysis->verdict, BB_CAUSE_GPU);
    if (!slowest || !hotspot || share <= 0)
        return false;
    bb_draft_begin(draft, "throttled", BB_CAUSE_GPU, BB_CAUSE_GPU);
    double kernels_ns = (double)bb_draft_time_of(draft, BB_CAUSE_GPU);
    draft->saved_ns = BB_MIN(draft->saved_ns, (int64_t)(kernels_ns * (1 - share)));
    draft->frame = hotspot->frame;
    draft->evidence =
        bb_say("GPU %" PRId64 " was throttled to %s of its clock rate.",
               draft->profile->devices.items[slowest].number, bb_say_percent(share).text);
    draft->remedy =
        bb_say("%s", throttle_remedy(devices[slowest]->of[BB_RESOURCE_GPU_THROTTLE_REASONS].peak));
    return true;
}

static bool stalled_device(struct bb_draft *draft)
{
    const struct bb_analysis *analysis = draft->analysis;
    struct bb_tally frames = { 0 }, causes = { 0 };
    bb_each(idling, &analysis->gpu.idlings) {
        bb_id process = draft->profile->devices.items[idling->key.device].process;
        if (idling->key.reason == BB_IDLE_STALL &&
            draft->profile->processes.items[process].run == analysis->ranks.shown) {
            bb_tally_add(&frames, idling->key.frame, idling->ns);
            bb_tally_add(&causes, idling->key.cause, idling->ns);
        }
    }
    int64_t ns = frames.total_ns;
    draft->frame = bb_tally_finish(&frames).id;
    enum bb_cause cause = (enum bb_cause)bb_tally_finish(&causes).id;
    bb_draft_begin(draft, "stalled", cause, cause);
    draft->saved_ns = BB_MIN(draft->saved_ns, ns);
    draft->evidence =
        bb_say("For %s the GPU runs nothing that was recorded, though work is queued%s.",
               bb_say_time(ns).text, say_where(draft).text);
    draft->remedy = bb_say("Look for another process on it, work from before the recording, or a "
                           "profiler that slows CUDA graphs");
    return ns > 0;
}

/* A loop that polls the device is no wait that CUDA reports, but the replay finds no gain in it. */
static bool polled_device(struct bb_draft *draft)
{
    const struct bb_analysis *analysis = draft->analysis;
    const struct bb_verdict *verdict = &analysis->verdict;
    enum bb_cause cause = verdict->cause;
    const struct bb_hotspot *hotspot = bb_verdict_hotspot(verdict, cause);
    bool is_hosts = cause == BB_CAUSE_PYTHON || cause == BB_CAUSE_NATIVE || cause == BB_CAUSE_SLEEP;
    if (!is_hosts || !hotspot || bb_share(analysis->gpu.kernels.ns, verdict->threads_ns) < 0.8 ||
        analysis->gains.of_part_ns[cause] > verdict->causes.ns[cause] / 5)
        return false;
    bb_draft_begin(draft, "busy_gpu", cause, cause);
    draft->frame = hotspot->frame;
    draft->stands_without_gain = draft->replaces_its_cause = true;
    draft->evidence =
        bb_say("The GPU is busy nearly all the while that %s runs, so faster host code "
               "would gain little.",
               bb_draft_place(draft).text);
    draft->remedy = bb_say("Look at the kernels too");
    return true;
}

bb_rule *const bb_gpu_rules[] = {
    tiny_kernels,   sync_in_loop,   pageable_copies,       small_copies,
    default_stream, allocation,     exposed_communication, fp32_products,
    throttled,      stalled_device, polled_device,         NULL,
};
