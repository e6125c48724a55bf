/* Each look credits the time since the last to every task that it finds. Of a crowd it reads only
 * one part, each in turn, whose tasks then stand for the rest. A few tasks of each coroutine are
 * regulars, which every look reads, so that a crowd does not blur the rare ones. A task that was
 * credited for the rest of its part and then becomes a regular has been paid in advance, and gets
 * nothing until that is used up. */
#include "record/asyncio.h"

#include "base/hash.h"
#include "cpython/asyncio.h"
#include "record/process.h"

#define SHORTEST_PAUSE (8 * BB_MS)
#define LONGEST_SEARCH_PAUSE (5 * BB_SECOND)
#define PAUSE_PER_COST 12 /* So all looks together take under a tenth of a core. */

#define TASKS_PER_LOOK 256
#define REGULARS_PER_COROUTINE 4
#define MOST_REGULARS 128
#define MOST_LOOPS 64

/* uvloop is all native, and this is how its file's name starts. */
#define UVLOOP "loop.cpython-"

struct task {
    bb_py_task_handle key;
    int64_t owed_ns; /* Its age, less what it was credited. */
    bool is_regular;
};

struct quota {
    uint32_t key; /* A coroutine's function. */
    int regulars;
};

struct loop {
    uint64_t key;
    uint64_t tasks;
    uint64_t progress;
    int64_t unbooked_ns; /* Of the turn that it is in. */
    bool is_turn_long;
};

struct bb_asyncio {
    struct bb_py_asyncio python;
    int64_t last_look, next_look, search_pause;
    uint64_t looks, crowd;
    struct bb_map tasks, loops; /* As of the last look. */
    struct bb_glance glance;
    struct bb_py_stack stack;
};

struct look {
    struct bb_process *process;
    struct bb_asyncio *asyncio;
    struct bb_py_heap heap;
    int64_t ns;
    uint64_t parts, crowd, picked, regulars;
    struct bb_map tasks, quotas, loops;
};

static void book(const struct look *look, const struct bb_thread *thread, const char *name,
                 const char *unit, uint32_t stack, double value)
{
    struct bb_recording *recording = look->process->recording;
    uint32_t metric = bb_catalog_metric(&recording->catalog, name, unit, "asyncio");
    if (stack)
        bb_reducer_add_amount(
            recording->reducer, thread ? thread->ledger.track : NULL,
            (struct bb_amount){ .metric = metric, .stack = stack, .value = value });
}

/* 0 if a frame could not be named. */
static uint32_t name_stack(const struct look *look, const struct bb_py_task *task)
{
    struct bb_image *image = &look->process->image;
    struct bb_catalog *catalog = image->codes.catalog;
    const struct bb_py_stack *frames = &look->asyncio->stack;
    uint32_t stack = 0;
    for (uint32_t i = 0; i < frames->walk.count; i++) {
        bb_codes_fetch(&image->codes, &image->python.layout, look->heap.memory,
                       frames->frames[i].code, frames->code_addresses[i]);
        uint32_t frame = bb_codes_place(&image->codes, &frames->frames[i]).frame;
        if (!frame)
            return 0;
        stack = bb_catalog_stack(catalog, stack, frame);
    }
    const char *marker = frames->walk.status == BB_PY_TRUNCATED ? BB_MARKER_MISSING
                         : task->awaits_tasks                   ? BB_MARKER_OTHER_TASKS
                                                                : NULL;
    return marker ? bb_catalog_stack(catalog, stack, bb_catalog_marker(catalog, marker)) : stack;
}

/* For the task that was read last. */
static bool take_regulars_place(struct look *look)
{
    uint32_t function =
        bb_codes_function(&look->process->image.codes, look->asyncio->stack.frames[0].code);
    struct quota *quota = bb_map_put(&look->quotas, &function, NULL);
    if (quota->regulars++ >= REGULARS_PER_COROUTINE || look->regulars == MOST_REGULARS)
        return false;
    look->regulars++;
    return true;
}

/* It stands for `weight` tasks, and gets `ns`. */
static void read_task(struct look *look, struct task *task, uint64_t weight, int64_t ns)
{
    struct bb_asyncio *asyncio = look->asyncio;
    struct bb_py_task state;
    uint32_t stack =
        bb_py_task_read(&asyncio->python, look->heap, task->key, &state, &asyncio->stack)
            ? name_stack(look, &state)
            : 0;
    if (!stack) {
        /* Else a new task at a finished one's address would inherit its age. */
        task->owed_ns = BB_MIN(task->owed_ns, 0);
        return;
    }
    /* A row without time still tells that its coroutine is a task's. */
    book(look, look->process->threads.items[0], BB_METRIC_AWAITING, "ns", stack,
         state.is_running ? 0 : (double)ns);
    task->owed_ns -= ns;
    task->is_regular = take_regulars_place(look);
    if (look->loops.count < MOST_LOOPS)
        ((struct loop *)bb_map_put(&look->loops, &state.loop, NULL))->tasks += weight;
}

static void visit(void *context, bb_py_task_handle handle)
{
    struct look *look = context;
    const struct task *before = bb_map_find(&look->asyncio->tasks, &handle);
    struct task *task = bb_map_put(&look->tasks, &handle, NULL);
    task->owed_ns = (before ? before->owed_ns : 0) + look->ns;
    if (before && before->is_regular) {
        read_task(look, task, 1, BB_MAX(task->owed_ns, 0));
        return;
    }
    look->crowd++;
    if (((bb_hash_word(0, handle) >> 32) + look->asyncio->looks) % look->parts != 0)
        return;
    read_task(look, task, look->parts, look->ns * (int64_t)look->parts);
    look->picked++;
    /* The crowd has grown since the last look. */
    if (look->picked > 2 * (uint64_t)TASKS_PER_LOOK && look->picked % (TASKS_PER_LOOK / 4) == 0)
        look->parts *= 2;
}

static const struct bb_thread *thread_of(const struct look *look, uint64_t loop)
{
    uint64_t bits = bb_py_loop_pthread_bits(look->heap, loop);
    bb_each(thread, &look->process->threads)
        if (bits && ((*thread)->python.pthread & BB_PY_DIGIT_MASK) == bits &&
            (*thread)->ledger.track)
            return *thread;
    return NULL;
}

static void time_turn(const struct look *look, struct loop *loop)
{
    loop->progress = bb_py_loop_progress(look->heap, loop->key);
    if (!loop->progress)
        return;
    /* That the metric exists tells that turns were timed. */
    book(look, NULL, BB_METRIC_LONG_TURNS, "turns", 0, 0);
    const struct loop *before = bb_map_find(&look->asyncio->loops, &loop->key);
    if (!before || before->progress != loop->progress || loop->tasks < 2) {
        loop->unbooked_ns = BB_MIN(look->ns, BB_LONG_TURN_NS / 4);
        return;
    }
    loop->unbooked_ns = before->unbooked_ns + look->ns;
    loop->is_turn_long = before->is_turn_long || loop->unbooked_ns >= BB_LONG_TURN_NS;
    const struct bb_thread *thread = loop->is_turn_long ? thread_of(look, loop->key) : NULL;
    if (!thread)
        return;
    uint32_t stack =
        thread->ledger.is_waiting ? thread->ledger.wait.stack : thread->ledger.run.stack;
    if (!before->is_turn_long)
        book(look, thread, BB_METRIC_LONG_TURNS, "turns", stack, 1);
    book(look, thread, BB_METRIC_LONG_TURN_TIME, "ns", stack, (double)loop->unbooked_ns);
    loop->unbooked_ns = 0;
}

static void look_at_tasks(struct bb_process *process, int64_t ns)
{
    struct bb_image *image = &process->image;
    struct bb_asyncio *asyncio = image->asyncio;
    struct look look = { .process = process,
                         .asyncio = asyncio,
                         .heap = { &image->python, &asyncio->glance.memory },
                         .ns = ns,
                         .parts = 1,
                         .tasks = BB_MAP_OF(struct task),
                         .quotas = BB_MAP_OF(struct quota),
                         .loops = BB_MAP_OF(struct loop) };
    while (asyncio->crowd / look.parts > TASKS_PER_LOOK)
        look.parts *= 2;
    bb_py_tasks_list(&asyncio->python, (struct bb_py_heap){ &image->python, &image->remote.memory },
                     visit, &look);
    bb_map_each(struct loop, loop, &look.loops)
        time_turn(&look, loop);
    bb_map_free(&look.quotas);
    bb_map_free(&asyncio->tasks);
    bb_map_free(&asyncio->loops);
    asyncio->tasks = look.tasks;
    asyncio->loops = look.loops;
    asyncio->crowd = look.crowd;
    asyncio->looks++;
}

static bool has_event_loop(const struct bb_process *process, int64_t now)
{
    const struct bb_image *image = &process->image;
    return bb_image_reads_python(image) &&
           (image->codes.has_event_loop ||
            (now >= process->next_scan && bb_space_has_module(image->space, UVLOOP)));
}

static int64_t count_loop_processes(const struct bb_recording *recording)
{
    int64_t count = 0;
    bb_each(process, &recording->processes)
        count += (*process)->image.asyncio != NULL;
    return count;
}

void bb_asyncio_update(struct bb_process *process)
{
    struct bb_image *image = &process->image;
    int64_t now = bb_recording_now(process->recording);
    if (!image->asyncio && has_event_loop(process, now)) {
        image->asyncio = bb_alloc(1, sizeof *image->asyncio);
        image->asyncio->tasks = BB_MAP_OF(struct task);
        image->asyncio->loops = BB_MAP_OF(struct loop);
        image->asyncio->last_look = BB_MAX(now - process->recording->period, process->start);
    }
    struct bb_asyncio *asyncio = image->asyncio;
    if (!asyncio || now < asyncio->next_look || !process->threads.count)
        return;
    bb_process_enter(process);
    bb_glance_begin(&asyncio->glance, &image->remote);
    if (!asyncio->python.registry &&
        !bb_py_asyncio_find(&asyncio->python,
                            (struct bb_py_heap){ &image->python, &asyncio->glance.memory })) {
        asyncio->search_pause =
            BB_CLAMP(2 * asyncio->search_pause, SHORTEST_PAUSE, LONGEST_SEARCH_PAUSE);
        asyncio->next_look = now + asyncio->search_pause;
        asyncio->last_look = now;
        return;
    }
    int64_t cpu_ns = bb_clock_read(CLOCK_THREAD_CPUTIME_ID);
    look_at_tasks(process, now - asyncio->last_look);
    int64_t cost = bb_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    asyncio->last_look = now;
    asyncio->next_look = now + BB_MAX(SHORTEST_PAUSE, cost * PAUSE_PER_COST *
                                                          count_loop_processes(process->recording));
}

void bb_asyncio_stop(struct bb_process *process)
{
    struct bb_asyncio *asyncio = process->image.asyncio;
    if (!asyncio)
        return;
    if (!asyncio->python.registry && asyncio->search_pause > BB_SECOND / 4)
        bb_writer_note(
            process->recording->writer,
            "An event loop ran, but asyncio's tasks were not found, so they have no times.");
    bb_map_free(&asyncio->tasks);
    bb_map_free(&asyncio->loops);
    free(asyncio);
    process->image.asyncio = NULL;
}
