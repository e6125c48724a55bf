#include "record/observer.h"

#include "cpython/walk.h"
#include "record/calls.h"
#include "record/gpu/driver_waits.h"
#include "record/interleave.h"
#include "record/newcomers.h"
#include "record/process.h"
#include "record/resources/growth.h"
#include "record/thread.h"
#include "record/waits.h"
#include "wire/records.h"

/* A round of looks takes at most this part of a period. The threads that are left over come first
 * next time, which costs detail but, since the clocks are cumulative, no time. */
#define PERIOD_SHARE 8

/* Among many threads, those that have been idle are looked at less often: about this many in each
 * period, yet each within this part of the time that it has been idle. */
#define IDLE_LOOKS_PER_PERIOD 8
#define IDLE_SHARE 64
#define LONGEST_PAUSE (100 * BB_MS)

/* For how long a running thread may go without a sample before its time is booked all the same. */
#define PATIENCE (300 * BB_MS)
#define PATIENCE_WITHOUT_AGENT (50 * BB_MS)

/* A thread that got a core this often between two looks waits briefly and often. */
#define RESTLESS_TURNS 4

/* Walks of a running thread's frames, before it is given up as torn. */
#define MOST_WALKS 4

struct bb_observer {
    struct bb_recording *recording;
    size_t resume_at[2]; /* For each round. It counts threads over all processes. */
    struct bb_glance glance;
    struct bb_py_stack python;
    struct bb_py_frame first_walk[BB_PY_MAX_FRAMES];
    uint8_t native[BB_MAX_STACK_BYTES];
};

struct bb_observer *bb_observer_create(struct bb_recording *recording)
{
    struct bb_observer *observer = bb_alloc(1, sizeof *observer);
    observer->recording = recording;
    return observer;
}

void bb_observer_destroy(struct bb_observer *observer)
{
    free(observer);
}

static void walk_python(struct bb_observer *observer, struct bb_process *process,
                        struct bb_thread *thread, struct bb_py_vantage vantage)
{
    struct bb_image *image = &process->image;
    struct bb_py_stack *stack = &observer->python;
    stack->walk = (struct bb_py_walk){ 0 };
    bb_glance_begin(&observer->glance, &image->remote);
    if (!bb_image_reads_python(image) || !thread->python.pthread)
        return;
    struct bb_memory *memory = &observer->glance.memory;
    bb_py_walk(&image->python, memory, &thread->python, vantage, stack);
    stack->walk.watcher = thread->watcher = bb_watcher_now(image, thread);
    for (uint32_t i = 0; i < stack->walk.count; i++)
        bb_codes_fetch(&image->codes, &image->python.layout, memory, stack->frames[i].code,
                       stack->code_addresses[i]);
}

static struct bb_snapshot copy_native(struct bb_observer *observer, const struct bb_image *image,
                                      const struct bb_task_status *status, uint64_t top)
{
    struct bb_snapshot snapshot = { .known_registers = 1 << BB_REGISTER_SP | 1 << BB_REGISTER_PC,
                                    .stack = observer->native,
                                    .address = status->stack_pointer,
                                    .top = top };
    snapshot.registers.value[BB_REGISTER_SP] = status->stack_pointer;
    snapshot.registers.value[BB_REGISTER_PC] = status->program_counter;
    if (snapshot.address)
        snapshot.size =
            bb_remote_copy_stack(&image->remote, snapshot.address, top, observer->native);
    return snapshot;
}

static struct bb_label label_stacks(struct bb_process *process, const struct bb_py_stack *python,
                                    const struct bb_snapshot *snapshot, enum bb_posture posture,
                                    bool *is_whole)
{
    const struct bb_recording *recording = process->recording;
    struct bb_frames frames = { posture, python->walk, python->frames, snapshot };
    struct bb_label label = bb_interleave(process, &frames, is_whole);
    if (recording->attached_pid && !label.is_known &&
        bb_driver_waits(&recording->unwound, posture == BB_POSTURE_BLOCKED)) {
        label.cause = BB_CAUSE_GPU;
        label.is_known = true;
    }
    return label;
}

/* With the Python frames of the last walk. It always has a stack. */
static struct bb_label label_walk(struct bb_observer *observer, struct bb_process *process,
                                  const struct bb_snapshot *snapshot, enum bb_posture posture)
{
    bool is_whole;
    struct bb_label label = label_stacks(process, &observer->python, snapshot, posture, &is_whole);
    return label.stack ? label : bb_marker_label(observer->recording, BB_MARKER_NOT_SAMPLED);
}

struct bb_label bb_observer_label(struct bb_process *process, const struct bb_py_stack *python,
                                  const struct bb_snapshot *snapshot, bool *is_whole)
{
    bb_process_enter(process);
    return label_stacks(process, python, snapshot, BB_POSTURE_RUNNING, is_whole);
}

struct bb_label bb_observer_glimpse(struct bb_observer *observer, struct bb_process *process,
                                    struct bb_thread *thread)
{
    struct bb_image *image = &process->image;
    struct bb_py_walk *walk = &observer->python.walk;
    bb_process_enter(process);
    int walks = 0;
    do
        walk_python(observer, process, thread, (struct bb_py_vantage){ 0 });
    while (walk->status == BB_PY_TORN && ++walks < MOST_WALKS);
    if (!walk->count)
        return (struct bb_label){ 0 };
    struct bb_memory *memory = &observer->glance.memory;
    walk->collecting = bb_py_thread_collects(&image->python, memory, &thread->python);
    struct bb_label label =
        label_walk(observer, process, &(struct bb_snapshot){ 0 }, BB_POSTURE_RUNNING);
    if (!label.is_known && !bb_py_thread_is_attached(&image->python, memory, &thread->python))
        label.cause = BB_CAUSE_NATIVE;
    return label;
}

static bool has_run_since(const struct bb_thread *thread, const struct bb_task_clocks *now)
{
    return now->cpu_ns != thread->clocks.cpu_ns || now->turns != thread->clocks.turns;
}

static bool is_back_at(const struct bb_thread *thread, const struct bb_task_status *before)
{
    struct bb_task_status now = bb_task_read_status(&thread->task);
    return now.state == before->state && now.stack_pointer == before->stack_pointer &&
           now.program_counter == before->program_counter;
}

/* The Python frames that were just walked, if a second walk finds the same; else the stack is 0. */
static struct bb_label confirm_python(struct bb_observer *observer, struct bb_process *process,
                                      struct bb_thread *thread, enum bb_posture posture)
{
    const struct bb_snapshot no_native = { 0 };
    size_t count = observer->python.walk.count;
    memcpy(observer->first_walk, observer->python.frames, count * sizeof *observer->first_walk);
    walk_python(observer, process, thread, (struct bb_py_vantage){ 0 });
    bool is_same = count > 0 && observer->python.walk.count == count;
    for (size_t i = 0; i < count && is_same; i++)
        is_same = observer->first_walk[i].code == observer->python.frames[i].code &&
                  observer->first_walk[i].offset == observer->python.frames[i].offset;
    return is_same ? label_walk(observer, process, &no_native, posture) : (struct bb_label){ 0 };
}

static void leave_sighting(struct bb_thread *thread, struct bb_label label,
                           struct bb_awaited awaited)
{
    thread->sighting.kind = BB_SIGHTING_BLOCKED;
    thread->sighting.nearby = label;
    label.is_blocked = true;
    label.cause = label.is_known ? label.cause : awaited.cause;
    label.peer = label.cause == awaited.cause ? awaited.peer : 0;
    thread->sighting.label = label;
}

static void sight_wait(struct bb_observer *observer, struct bb_process *process,
                       struct bb_thread *thread, const struct bb_task_status *status)
{
    struct bb_image *image = &process->image;
    uint64_t top =
        bb_stack_top_above(status->stack_pointer, thread->stack_top,
                           process->recording->attached_pid ? thread->python.pthread : 0);
    if (status->state == BB_TASK_IN_CALL)
        bb_wait_mark_transfer(thread, status->call, status->arguments, thread->last_seen);
    walk_python(observer, process, thread,
                (struct bb_py_vantage){ status->stack_pointer, top, .at_rest = true });
    struct bb_snapshot snapshot = copy_native(observer, image, status, top);
    struct bb_awaited awaited = bb_wait_classify(process, thread, status, &observer->glance.memory);

    /* If it woke meanwhile the copies may be torn, unless it is back at the same place. */
    struct bb_task_clocks after;
    bool held_still = bb_task_read_clocks(&thread->task, &after) && !has_run_since(thread, &after);
    struct bb_label label = held_still || is_back_at(thread, status)
                                ? label_walk(observer, process, &snapshot, BB_POSTURE_BLOCKED)
                                : confirm_python(observer, process, thread, BB_POSTURE_BLOCKED);
    /* A busy event loop is back in its wait at once, having run any of its tasks meanwhile. */
    if (image->asyncio && bb_wait_is_epoll(status)) {
        if (held_still)
            thread->ledger.loop_stack = label.stack;
        else if (thread->ledger.loop_stack)
            label = (struct bb_label){ .stack = thread->ledger.loop_stack };
    }
    if (label.stack)
        leave_sighting(thread, label, awaited);
    else
        bb_ledger_glimpsed(&thread->ledger, awaited.cause);
    thread->is_still = held_still && thread->clocks.turns > 0;

    if (status->state == BB_TASK_BLOCKED)
        bb_writer_note(process->recording->writer,
                       "The kernel hid what some threads waited for, so those waits count as io. "
                       "`boundby doctor` says how to allow it.");
}

/* A signal waits for a system call to return, and one such as read() can keep a thread busy for
 * seconds. Its Python stack then holds still. */
static struct bb_label label_unsampled(struct bb_observer *observer, struct bb_process *process,
                                       struct bb_thread *thread)
{
    if (thread->is_exiting)
        return thread->ledger.run;
    walk_python(observer, process, thread, (struct bb_py_vantage){ 0 });
    struct bb_label label = confirm_python(observer, process, thread, BB_POSTURE_RUNNING);
    if (!label.is_known)
        label.cause = BB_CAUSE_NATIVE;
    return label.stack ? label : bb_marker_label(observer->recording, BB_MARKER_NOT_SAMPLED);
}

/* The interrupt that wakes us also ends a sleep of microseconds on the same core, so such a thread
 * is never found blocked. It is found just woken instead, still on the line that waited. */
static void sight_woken(struct bb_observer *observer, struct bb_process *process,
                        struct bb_thread *thread)
{
    walk_python(observer, process, thread, (struct bb_py_vantage){ 0 });
    struct bb_label label = confirm_python(observer, process, thread, BB_POSTURE_BLOCKED);
    if (label.stack)
        leave_sighting(thread, label, (struct bb_awaited){ thread->ledger.missed_cause, 0 });
}

/* Its samples book its time, and a long silence between them can only be a wait. */
static void sight_hidden(struct bb_observer *observer, struct bb_process *process,
                         struct bb_thread *thread, int64_t now)
{
    if (!thread->is_exiting)
        bb_writer_note(
            process->recording->writer,
            "/proc hid some threads, so their waits count as io, on lines that are rough.");
    thread->last_seen = now;
    int64_t patience = PATIENCE + 2 * process->recording->sampling_period;
    if (!thread->ledger.track || now - thread->ledger.booked.time < patience ||
        bb_process_has_backlog(process))
        return;
    thread->sighting.reading = (struct bb_reading){ now, thread->ledger.booked.cpu_ns };
    leave_sighting(thread, label_unsampled(observer, process, thread),
                   (struct bb_awaited){ BB_CAUSE_IO, 0 });
}

void bb_observer_look_at(struct bb_observer *observer, struct bb_process *process,
                         struct bb_thread *thread, int64_t now)
{
    struct bb_task_clocks clocks;
    if (!bb_task_read_clocks(&thread->task, &clocks)) {
        thread->is_gone = bb_task_read_letter(&thread->task) != BB_TASK_HIDDEN;
        if (!thread->is_gone)
            sight_hidden(observer, process, thread, now);
        return;
    }
    struct bb_sighting *sighting = &thread->sighting;
    sighting->reading = (struct bb_reading){ now, clocks.cpu_ns };
    bool has_new_watcher =
        thread->python.pthread && thread->watcher != bb_watcher_now(&process->image, thread);
    if (thread->is_still && !has_run_since(thread, &clocks) && !has_new_watcher) {
        thread->last_seen = now;
        sighting->kind = BB_SIGHTING_BLOCKED;
        return;
    }
    thread->is_still = false;
    bool is_restless = clocks.turns - thread->clocks.turns >= RESTLESS_TURNS;
    thread->clocks = clocks;
    thread->ledger.queue_ns = clocks.queue_ns;
    bb_ledger_woke(&thread->ledger, now);

    struct bb_task_status status = bb_task_read_status(&thread->task);
    thread->is_gone = status.state == BB_TASK_DEAD;
    if (thread->is_gone || !thread->ledger.track)
        return;
    if (status.is_hidden) {
        sight_hidden(observer, process, thread, now);
        return;
    }
    thread->last_seen = now;
    thread->attached.was_running = status.state == BB_TASK_RUNNABLE;
    /* Then it is we who have stopped it, unless it is stuck on its way there. */
    if (thread->attached.is_asked && !thread->attached.was_running &&
        now - thread->attached.asked_at < PATIENCE_WITHOUT_AGENT)
        return;
    bb_process_enter(process);
    bb_newcomer_prompt(process, thread, status.state == BB_TASK_RUNNABLE);
    int64_t patience = thread->is_sampled ? PATIENCE + 2 * process->recording->sampling_period
                                          : PATIENCE_WITHOUT_AGENT;
    if (bb_growth_is_unseen(process, thread))
        bb_growth_charge_all(process, thread, label_unsampled(observer, process, thread).stack);
    if (status.state != BB_TASK_RUNNABLE && !thread->is_exiting) {
        sight_wait(observer, process, thread, &status);
    } else if (is_restless && !thread->ledger.loop_stack &&
               bb_ledger_is_missing_waits(&thread->ledger, sighting->reading)) {
        sight_woken(observer, process, thread);
    } else if (!process->recording->attached_pid && now - thread->ledger.booked.time > patience &&
               !bb_process_has_backlog(process)) {
        sighting->kind = BB_SIGHTING_UNSAMPLED;
        sighting->label = label_unsampled(observer, process, thread);
    }
}

static int64_t pause_after(const struct bb_recording *recording, const struct bb_thread *thread,
                           size_t thread_count, int64_t now)
{
    if (!thread->ledger.track)
        return LONGEST_PAUSE;
    if (!thread->is_still || !thread->ledger.is_waiting)
        return 0;
    int64_t pause = recording->period * (int64_t)(thread_count / IDLE_LOOKS_PER_PERIOD);
    return BB_MIN(BB_MIN(pause, LONGEST_PAUSE), (now - thread->ledger.wait_start) / IDLE_SHARE);
}

struct round {
    bool is_of_main_threads;
    size_t thread_count;
    int64_t deadline;
};

/* Looks at the threads numbered from `first` up to `last`. False if it ran out of time. */
static bool look_at_range(struct bb_observer *observer, const struct round *round, size_t first,
                          size_t last)
{
    struct bb_recording *recording = observer->recording;
    int64_t now = bb_recording_now(recording);
    size_t number = 0;
    bb_each(process, &recording->processes) {
        bb_each(thread, &(*process)->threads) {
            bool is_due = number >= first && number < last && now >= (*thread)->next_look;
            number++;
            if (!is_due || bb_thread_is_main(*thread) != round->is_of_main_threads)
                continue;
            bb_observer_look_at(observer, *process, *thread, now);
            (*thread)->next_look = now + pause_after(recording, *thread, round->thread_count, now);
            now = bb_recording_now(recording);
            if (now > round->deadline) {
                observer->resume_at[round->is_of_main_threads] = number;
                return false;
            }
        }
    }
    return true;
}

/* Main threads have a round of their own, so that a crowd of others cannot keep us from them. */
void bb_observer_look(struct bb_observer *observer)
{
    struct bb_recording *recording = observer->recording;
    struct round round = { 0 };
    bb_each(process, &recording->processes)
        round.thread_count += (*process)->threads.count;
    for (int is_main = 1; is_main >= 0; is_main--) {
        size_t middle = observer->resume_at[is_main];
        round.is_of_main_threads = is_main;
        round.deadline = bb_recording_now(recording) + recording->period / PERIOD_SHARE;
        if (look_at_range(observer, &round, middle, round.thread_count))
            look_at_range(observer, &round, 0, middle);
    }
}
