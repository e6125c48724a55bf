/* The program can write into its ring at any time. So each record's fixed part is copied out and
 * checked first, and the bytes that follow are read only within the record's size. */
#include "record/drain.h"

#include "base/command.h"
#include "record/blocks.h"
#include "record/flops/counters.h"
#include "record/flops/coverage.h"
#include "record/flops/perf.h"
#include "record/gpu/gpu.h"
#include "record/gpu/ranges.h"
#include "record/instants.h"
#include "record/interleave.h"
#include "record/ranks.h"
#include "record/resources/growth.h"
#include "record/steps.h"
#include "record/thread.h"

#include <stdio.h>

struct record {
    union {
        struct bb_wire_thread thread;
        struct bb_wire_goodbye goodbye;
        struct bb_wire_code code;
        struct bb_wire_sample sample;
        struct bb_wire_caller caller;
        uint64_t name;
        struct bb_wire_device device;
        struct bb_wire_stream stream;
        struct bb_wire_call call;
        struct bb_wire_alias alias;
        struct bb_wire_work work;
        struct bb_wire_counted counted;
        struct bb_wire_link link;
        struct bb_wire_range range;
        struct bb_wire_step step;
        struct bb_wire_counter counter;
        struct bb_wire_block block;
        struct bb_wire_release release;
        struct bb_wire_reserve reserve;
        struct bb_wire_instant instant;
        struct bb_wire_jit_object jit_object;
        struct bb_wire_jit_symbol jit_symbol;
        struct bb_collective collective;
        struct bb_membership membership;
    };
    const char *rest;
    size_t rest_size;
};

static char *copy_text(const struct record *record)
{
    return bb_allocated(strndup(record->rest, record->rest_size));
}

static void on_command(struct bb_process *process, const struct record *record)
{
    BB_AUTO_FREE char *text = bb_alloc(record->rest_size + 1, 1);
    memcpy(text, record->rest, record->rest_size);
    BB_VEC(char *) words = { 0 };
    for (char *word = text; word < text + record->rest_size; word += strlen(word) + 1)
        bb_vec_push(&words, word);
    bb_vec_push(&words, NULL);
    free(process->command);
    process->command = bb_command_text(words.items);
    bb_vec_free(&words);
}

static void on_maps(struct bb_process *process, const struct record *record)
{
    bb_space_add_maps(process->image.space, record->rest, record->rest_size);
}

static void on_unmapped(struct bb_process *process, const struct record *record)
{
    (void)record;
    bb_space_doubt_maps(process->image.space);
}

/* Copies the next of several texts, and moves past it. */
static char *take_text(struct record *record)
{
    char *text = copy_text(record);
    size_t size = BB_MIN(strlen(text) + 1, record->rest_size);
    record->rest += size;
    record->rest_size -= size;
    return text;
}

static void on_jit_object(struct bb_process *process, const struct record *record)
{
    struct record unread = *record;
    BB_AUTO_FREE char *symbol = take_text(&unread);
    bb_space_add_object(process->image.space, unread.rest, unread.rest_size, symbol,
                        record->jit_object.address);
}

static void on_jit_symbol(struct bb_process *process, const struct record *record)
{
    const struct bb_wire_jit_symbol *wire = &record->jit_symbol;
    struct record unread = *record;
    BB_AUTO_FREE char *symbol = take_text(&unread);
    BB_AUTO_FREE char *name = take_text(&unread);
    BB_AUTO_FREE char *path = take_text(&unread);
    if (wire->role < BB_JIT_ROLE_COUNT && wire->line >= 0)
        bb_space_define_symbol(process->image.space, symbol,
                               &(struct bb_definition){ name, path, wire->line, wire->role });
}

static void on_note(struct bb_process *process, const struct record *record)
{
    BB_AUTO_FREE char *text = copy_text(record);
    bb_writer_note(process->recording->writer, "%s", text);
}

static struct bb_reading reading_of(const struct bb_process *process,
                                    const struct bb_wire_clocks *clocks)
{
    int64_t time = bb_recording_past_time(process->recording, clocks->time);
    return (struct bb_reading){ time, bb_agents_cpu_ns(clocks->cpu_ns) };
}

static void book_run(struct bb_process *process, struct bb_thread *thread,
                     const struct bb_wire_clocks *clocks, const struct bb_label *label)
{
    struct bb_reading reading = reading_of(process, clocks);
    bb_thread_catch_up(thread, reading.time);
    bb_ledger_ran(&thread->ledger, reading, clocks->blocks != thread->blocks, label);
    thread->blocks = clocks->blocks;
    thread->next_look = 0;
}

static void on_thread(struct bb_process *process, const struct record *record)
{
    const struct bb_wire_thread *wire = &record->thread;
    struct bb_thread *thread = bb_thread_find(process, (pid_t)wire->clocks.tid);
    if (!thread)
        thread =
            bb_thread_add(process, (pid_t)wire->clocks.tid, reading_of(process, &wire->clocks));
    bb_growth_add_thread(process, thread, &wire->clocks);
    thread->is_sampled = true;
    thread->is_still = false; /* A look before now could not find its Python frames. */
    thread->stack_top = wire->stack_top;
    thread->python.pthread = wire->pthread;
    bb_perf_follow(process, thread);
    snprintf(thread->name, sizeof thread->name, "%.15s", wire->name);
}

static void on_thread_end(struct bb_process *process, const struct record *record)
{
    const struct bb_wire_thread *wire = &record->thread;
    struct bb_thread *thread = bb_thread_find(process, (pid_t)wire->clocks.tid);
    if (!thread)
        return;
    snprintf(thread->name, sizeof thread->name, "%.15s", wire->name);
    bb_usage_hear_thread(process, thread, &wire->usage);
    book_run(process, thread, &wire->clocks, NULL);
    bb_perf_finish(process, thread);
    if (bb_thread_is_main(thread)) {
        /* Freeing a large process takes the kernel a while, for which the parent waits. */
        thread->is_exiting = true;
        thread->ledger.run = bb_marker_label(process->recording, BB_MARKER_START_OR_EXIT);
    } else {
        bb_thread_end(process, thread, thread->ledger.booked.time);
    }
}

static void on_goodbye(struct bb_process *process, const struct record *record)
{
    BB_AUTO_FREE char *status = copy_text(record);
    bb_usage_hear_goodbye(process, &record->goodbye, status);
}

static void on_code(struct bb_process *process, const struct record *record)
{
    struct bb_image *image = &process->image;
    bb_codes_add(&image->codes, image->python.layout.minor, record->code.id, &record->code.parts,
                 (const uint8_t *)record->rest, record->rest_size);
}

/* The label's stack is 0 if the record is malformed. */
static struct bb_label label_stack(struct bb_process *process, const struct record *record,
                                   const struct bb_wire_stack *stack, enum bb_posture posture,
                                   bool *is_whole)
{
    size_t python_size = stack->python.count * sizeof(struct bb_py_frame);
    if (stack->python.count > BB_PY_MAX_FRAMES || python_size > record->rest_size ||
        stack->native_size != record->rest_size - python_size)
        return (struct bb_label){ 0 };
    struct bb_snapshot snapshot = { .registers = stack->registers,
                                    .known_registers = BB_REGISTERS_ALL,
                                    .stack = (const uint8_t *)record->rest + python_size,
                                    .address = stack->native_address,
                                    .size = stack->native_size,
                                    .top = stack->native_top };
    struct bb_frames frames = { posture, stack->python, (const void *)record->rest, &snapshot };
    return bb_interleave(process, &frames, is_whole);
}

static void on_sample(struct bb_process *process, const struct record *record)
{
    const struct bb_wire_sample *sample = &record->sample;
    int64_t *quality = process->recording->quality;
    struct bb_thread *thread = bb_thread_find(process, (pid_t)sample->clocks.tid);
    if (!thread) {
        quality[BB_QUALITY_LOST_SAMPLES]++;
        return;
    }
    /* Inside a call that waits, the call's own record says more; see bb_thread_catch_up(). */
    bool is_whole = thread->is_in_call;
    struct bb_label label = { 0 };
    if (!thread->is_in_call && sample->stack.python.status != BB_PY_TORN)
        label = label_stack(process, record, &sample->stack, BB_POSTURE_RUNNING, &is_whole);
    quality[BB_QUALITY_SAMPLES]++;
    quality[BB_QUALITY_INCOMPLETE_STACKS] += !is_whole;
    bb_growth_add_sample(process, thread, &sample->clocks, label.stack);
    if (sample->counting)
        bb_coverage_add(process, thread, sample, &label);
    book_run(process, thread, &sample->clocks, label.stack ? &label : NULL);
    bb_perf_add_sample(thread, label.stack ? &label : NULL);
}

static void on_caller(struct bb_process *process, const struct record *record)
{
    const struct bb_wire_caller *caller = &record->caller;
    struct bb_thread *thread = bb_thread_find(process, (pid_t)caller->tid);
    if (!thread || caller->caller == BB_CALLER_NONE || caller->caller >= BB_CALLER_COUNT)
        return;
    if (!thread->callers)
        thread->callers = bb_alloc(BB_CALLER_COUNT, sizeof *thread->callers);
    bool is_whole;
    thread->callers[caller->caller] =
        label_stack(process, record, &caller->stack, BB_POSTURE_CALLING, &is_whole).stack;
}

static void on_cuda(struct bb_process *process, const struct record *record)
{
    (void)record;
    bb_gpu_start(process);
}

static void on_name(struct bb_process *process, const struct record *record)
{
    BB_AUTO_FREE char *text = copy_text(record);
    bb_gpu_add_name(process, record->name, text);
}

static void on_device(struct bb_process *process, const struct record *record)
{
    bb_gpu_add_device(process, &record->device);
}

static void on_stream(struct bb_process *process, const struct record *record)
{
    bb_gpu_add_stream(process, &record->stream);
}

static void on_call_begin(struct bb_process *process, const struct record *record)
{
    bb_gpu_add_call(process, &record->call, false);
}

static void on_call(struct bb_process *process, const struct record *record)
{
    bb_gpu_add_call(process, &record->call, true);
}

static void on_alias(struct bb_process *process, const struct record *record)
{
    struct bb_thread *thread = bb_thread_find(process, (pid_t)record->alias.tid);
    if (thread)
        bb_vec_push(&thread->aliases, record->alias.correlation);
}

static void on_work(struct bb_process *process, const struct record *record)
{
    bb_gpu_add_work(process, &record->work);
}

static void on_counted(struct bb_process *process, const struct record *record)
{
    bb_gpu_add_counted(process, &record->counted, record->rest,
                       record->rest_size / sizeof(struct bb_wire_metric));
}

static void on_link(struct bb_process *process, const struct record *record)
{
    bb_gpu_add_link(process, &record->link);
}

static void on_cuda_end(struct bb_process *process, const struct record *record)
{
    (void)record;
    bb_gpu_finish(process);
}

static void on_range(struct bb_process *process, const struct record *record)
{
    BB_AUTO_FREE char *text = copy_text(record);
    bb_range_begin(process, &record->range, text);
}

static void on_range_end(struct bb_process *process, const struct record *record)
{
    bb_range_end(process, &record->range);
}

static void on_instant(struct bb_process *process, const struct record *record)
{
    BB_AUTO_FREE char *text = copy_text(record);
    bb_instant_add(process, &record->instant, text);
}

static void on_step(struct bb_process *process, const struct record *record)
{
    bb_steps_add_sign(process, &record->step);
}

static void on_counter(struct bb_process *process, const struct record *record)
{
    BB_AUTO_FREE char *name = copy_text(record);
    bb_counters_define(process, &record->counter, name);
}

static void on_block(struct bb_process *process, const struct record *record)
{
    bb_blocks_add(process, &record->block);
}

static void on_release(struct bb_process *process, const struct record *record)
{
    bb_blocks_release(process, &record->release);
}

static void on_reserve(struct bb_process *process, const struct record *record)
{
    bb_blocks_reserve(process, &record->reserve);
}

static void on_refusal(struct bb_process *process, const struct record *record)
{
    bb_blocks_refuse(process, &record->block);
}

static void on_collective(struct bb_process *process, const struct record *record)
{
    BB_AUTO_FREE char *name = copy_text(record);
    bb_ranks_add_collective(process, name, record->collective);
}

static void on_rank(struct bb_process *process, const struct record *record)
{
    bb_ranks_admit(process, record->membership);
}

static const struct {
    void (*handle)(struct bb_process *process, const struct record *record);
    size_t fixed_size;
} types[BB_RECORD_TYPE_COUNT] = {
    [BB_RECORD_COMMAND] = { on_command, 0 },
    [BB_RECORD_MAPS] = { on_maps, 0 },
    [BB_RECORD_UNMAPPED] = { on_unmapped, 0 },
    [BB_RECORD_JIT_OBJECT] = { on_jit_object, sizeof(struct bb_wire_jit_object) },
    [BB_RECORD_JIT_SYMBOL] = { on_jit_symbol, sizeof(struct bb_wire_jit_symbol) },
    [BB_RECORD_NOTE] = { on_note, 0 },
    [BB_RECORD_THREAD] = { on_thread, sizeof(struct bb_wire_thread) },
    [BB_RECORD_THREAD_END] = { on_thread_end, sizeof(struct bb_wire_thread) },
    [BB_RECORD_GOODBYE] = { on_goodbye, sizeof(struct bb_wire_goodbye) },
    [BB_RECORD_CODE] = { on_code, sizeof(struct bb_wire_code) },
    [BB_RECORD_SAMPLE] = { on_sample, sizeof(struct bb_wire_sample) },
    [BB_RECORD_CALLER] = { on_caller, sizeof(struct bb_wire_caller) },
    [BB_RECORD_CUDA] = { on_cuda, 0 },
    [BB_RECORD_NAME] = { on_name, sizeof(struct bb_wire_name) },
    [BB_RECORD_DEVICE] = { on_device, sizeof(struct bb_wire_device) },
    [BB_RECORD_STREAM] = { on_stream, sizeof(struct bb_wire_stream) },
    [BB_RECORD_CALL_BEGIN] = { on_call_begin, sizeof(struct bb_wire_call) },
    [BB_RECORD_CALL] = { on_call, sizeof(struct bb_wire_call) },
    [BB_RECORD_ALIAS] = { on_alias, sizeof(struct bb_wire_alias) },
    [BB_RECORD_WORK] = { on_work, sizeof(struct bb_wire_work) },
    [BB_RECORD_COUNTED] = { on_counted, sizeof(struct bb_wire_counted) },
    [BB_RECORD_LINK] = { on_link, sizeof(struct bb_wire_link) },
    [BB_RECORD_CUDA_END] = { on_cuda_end, 0 },
    [BB_RECORD_RANGE] = { on_range, sizeof(struct bb_wire_range) },
    [BB_RECORD_RANGE_END] = { on_range_end, sizeof(struct bb_wire_range) },
    [BB_RECORD_INSTANT] = { on_instant, sizeof(struct bb_wire_instant) },
    [BB_RECORD_STEP] = { on_step, sizeof(struct bb_wire_step) },
    [BB_RECORD_COUNTER] = { on_counter, sizeof(struct bb_wire_counter) },
    [BB_RECORD_BLOCK] = { on_block, sizeof(struct bb_wire_block) },
    [BB_RECORD_RELEASE] = { on_release, sizeof(struct bb_wire_release) },
    [BB_RECORD_RESERVE] = { on_reserve, sizeof(struct bb_wire_reserve) },
    [BB_RECORD_COLLECTIVE] = { on_collective, sizeof(struct bb_collective) },
    [BB_RECORD_RANK] = { on_rank, sizeof(struct bb_membership) },
    [BB_RECORD_REFUSAL] = { on_refusal, sizeof(struct bb_wire_block) },
};

void bb_drain_record(struct bb_process *process, const struct bb_ring_record *record)
{
    if (record->type >= BB_RECORD_TYPE_COUNT || record->size < types[record->type].fixed_size)
        return;
    size_t fixed_size = types[record->type].fixed_size;
    struct record copy;
    memcpy(&copy, record->payload, fixed_size);
    copy.rest = (const char *)record->payload + fixed_size;
    copy.rest_size = record->size - fixed_size;
    types[record->type].handle(process, &copy);
}
