/* Spans mostly nest, but not always: an annotation begins in one Python call and ends in another.
 * So a thread's open spans are a list from which any may leave, and each carries the state that it
 * and those before it add up to. Time is booked lazily, when that state is about to change. */
#include "import/host.h"

#include "base/clock.h"
#include "base/collectives.h"
#include "import/frames.h"

#include <inttypes.h>

#define DEEPEST_NESTING 10000

/* How many open spans may outlive an earlier one. Each is worked out afresh when that one ends, so
 * any more are cut short instead. */
#define MOST_OVERHANGS 32

/* How many forward operators are remembered for the backward pass. */
#define FORWARD_SLOTS (1 << 17)

/* A thread that shows a sign of life this soon after a collective's end was waiting for it. */
#define LONGEST_WAKE (5 * BB_MS)
#define MOST_COLLECTIVES 64

struct state {
    uint32_t stack, scope;
    uint32_t python_stack; /* The part of `stack` up to its last Python frame. */
    uint32_t listed_stack; /* The last that an event listed itself. */
    uint32_t launch_stack; /* In the backward pass: under the forward pass's Python stack. */
    enum bb_cause cause;
    bool has_frames, is_waiting, is_in_call, is_backward, has_layers_gradients;
    int overhangs;
    int64_t lasts_until;
};

/* Where a forward operator was called. */
struct origin {
    uint32_t stack, layer_scope;
};

struct span {
    int64_t end, ns;
    uint32_t term, details;
    uint32_t listed_stack;
    struct origin origin; /* Of a backward operator. */
    uint32_t backward;    /* The scope that this opens around its own, or 0. */
    struct state state;
};

struct collective {
    int64_t start, end;
    uint32_t frame;
};

struct thread {
    struct bb_track *track;
    struct thread *main; /* Of its process. */
    uint32_t process;    /* Its index. */
    struct state outside;
    BB_VEC(struct span) spans;
    int64_t booked;

    /* The last call is held back until those inside it are known. */
    struct bb_call call;
    bool holds_call;
    BB_VEC(uint32_t) aliases;

    /* Of a main thread: the backward pass that another thread runs for it. */
    int64_t backward_end;
    uint32_t backward_thread;
    /* Of a main thread: those that others run for it and that end after `booked`, by start. */
    BB_VEC(struct collective) collectives;
};

struct forward {
    int64_t sequence;
    uint32_t process;
    struct origin origin;
};

struct bb_host {
    const struct bb_trace *trace;
    struct bb_glossary *glossary;
    struct bb_reducer *reducer;
    struct bb_counters *counters;
    struct thread *threads;
    struct forward *forwards;
    const struct thread *stepping; /* The first to have a step. */
};

struct bb_host *bb_host_create(const struct bb_trace *trace, struct bb_reducer *reducer,
                               struct bb_counters *counters)
{
    struct bb_host *host = bb_alloc(1, sizeof *host);
    *host = (struct bb_host){ .trace = trace,
                              .glossary = trace->glossary,
                              .reducer = reducer,
                              .counters = counters,
                              .threads = bb_alloc(trace->threads.count, sizeof *host->threads),
                              .forwards = bb_alloc(FORWARD_SLOTS, sizeof *host->forwards) };
    return host;
}

void bb_host_destroy(struct bb_host *host)
{
    for (size_t i = 0; i < host->trace->threads.count; i++) {
        bb_vec_free(&host->threads[i].spans);
        bb_vec_free(&host->threads[i].aliases);
        bb_vec_free(&host->threads[i].collectives);
    }
    free(host->threads);
    free(host->forwards);
    free(host);
}

void bb_host_add_thread(struct bb_host *host, uint32_t index, struct bb_track *track,
                        uint32_t main_index)
{
    const struct bb_trace_thread *known = bb_map_at(&host->trace->threads, index);
    const struct bb_trace_process *process = bb_map_at(&host->trace->processes, known->process);
    host->threads[index] = (struct thread){
        .track = track,
        .main = &host->threads[main_index],
        .process = known->process,
        .outside = { .cause = process->is_python ? BB_CAUSE_PYTHON : BB_CAUSE_NATIVE,
                     .lasts_until = INT64_MAX },
        .call.end = INT64_MIN,
        .backward_end = INT64_MIN,
    };
}

static const struct state *state_of(const struct thread *thread)
{
    return thread->spans.count ? &thread->spans.items[thread->spans.count - 1].state
                               : &thread->outside;
}

/* Gloo's ranges are on its own threads, and the wait for them has none. So that wait is taken to
 * be a silence that ends just after a collective does, or has not ended. Its end is 0 if none. */
static struct collective take_awaited(struct thread *thread, int64_t time, bool is_still_silent)
{
    struct collective awaited = { 0 };
    bb_each(each, &thread->collectives) {
        bool ends_silence = each->end <= time ? time - each->end <= LONGEST_WAKE : is_still_silent;
        if (ends_silence && each->end > awaited.end)
            awaited = *each;
    }
    if (awaited.end)
        awaited.start = thread->collectives.items[0].start;
    bb_vec_keep(each, &thread->collectives, each->end > time);
    return awaited;
}

/* Moves the part of `rest` before `end` to the track. */
static void book_part(struct thread *thread, struct bb_segment *rest, struct bb_segment part,
                      int64_t end)
{
    part.start = rest->start;
    part.end = BB_MIN(end, rest->end);
    if (part.start >= part.end)
        return;
    bb_track_add_segment(thread->track, part);
    rest->start = part.end;
}

/* The thread has been in its present state up to `time`, and may stay in it. */
static void book_until(struct bb_host *host, struct thread *thread, int64_t time, bool stays)
{
    const struct state *state = state_of(thread);
    struct bb_segment segment = { .start = thread->booked,
                                  .end = time,
                                  .stack = state->stack,
                                  .scope = state->scope,
                                  .cause = state->cause };
    if (segment.start >= time)
        return;
    thread->booked = time;
    if (thread != thread->main && (thread->spans.count == 0 || state->is_waiting))
        return;
    segment.is_blocked = state->is_waiting && !bb_cause_is_work(state->cause);
    bool is_free = state->cause == BB_CAUSE_PYTHON || state->cause == BB_CAUSE_LOCK;
    struct collective awaited = take_awaited(thread, time, stays);
    struct bb_segment wait = { .stack = state->stack, .scope = state->scope, .is_blocked = true };
    if (is_free) {
        wait.cause = BB_CAUSE_LOCK;
        wait.peer = thread->backward_thread;
        book_part(thread, &segment, wait, thread->backward_end);
    }
    if (is_free && awaited.end) {
        book_part(thread, &segment, segment, awaited.start);
        wait.cause = BB_CAUSE_COMM;
        wait.peer = 0;
        wait.stack = bb_catalog_stack(host->glossary->catalog, state->stack, awaited.frame);
        book_part(thread, &segment, wait, awaited.end);
    }
    book_part(thread, &segment, segment, time);
}

static void book(struct bb_host *host, struct thread *thread, int64_t time)
{
    book_until(host, thread, time, false);
}

static enum bb_cause cause_inside(const struct state *outer, const struct bb_term *term)
{
    bool outer_decides = outer->cause == BB_CAUSE_DATA || outer->cause == BB_CAUSE_COMM ||
                         outer->cause == BB_CAUSE_CHILD || outer->is_in_call ||
                         term->cause == BB_CAUSE_PYTHON;
    return outer_decides ? outer->cause : term->cause;
}

static void derive_state(struct bb_host *host, struct span *span, const struct state *outer)
{
    struct bb_catalog *catalog = host->glossary->catalog;
    const struct bb_term *term = bb_glossary_at(host->glossary, span->term);
    struct state state = *outer;
    if (span->listed_stack && span->listed_stack != state.listed_stack && !state.has_frames)
        state.stack = state.python_stack = state.listed_stack = span->listed_stack;
    if (!state.launch_stack)
        state.launch_stack = span->origin.stack;
    /* A call has a name of its own, so it is a frame only where there is no other place to name. */
    if (term->frame && (term->kind != BB_TERM_CALL || !state.stack)) {
        state.stack = bb_catalog_stack(catalog, state.stack, term->frame);
        if (state.launch_stack)
            state.launch_stack = bb_catalog_stack(catalog, state.launch_stack, term->frame);
    }
    if (term->kind == BB_TERM_FRAME) {
        state.has_frames = true;
        state.python_stack = state.stack;
    }
    span->backward = 0;
    if (span->origin.layer_scope && !state.has_layers_gradients) {
        struct bb_scope scope = { state.scope, BB_SCOPE_BACKWARD,
                                  .forward = span->origin.layer_scope };
        state.scope = span->backward = bb_catalog_scope(catalog, &scope);
        state.has_layers_gradients = true;
    }
    if (term->name)
        state.scope = bb_glossary_scope(host->glossary, state.scope, span->term, span->details);
    state.cause = cause_inside(outer, term);
    state.is_waiting = term->is_wait && !outer->is_in_call;
    state.is_in_call |= term->kind == BB_TERM_CALL;
    state.is_backward |= term->is_backward;
    state.overhangs += span->end > outer->lasts_until;
    state.lasts_until = BB_MIN(span->end, outer->lasts_until);
    span->state = state;
}

/* Leaves the spans that have ended by `time`, and books the time up to the last of those ends. */
static void leave_spans(struct bb_host *host, struct thread *thread, int64_t time)
{
    for (int64_t end; (end = state_of(thread)->lasts_until) <= time;) {
        book(host, thread, end);
        struct span *spans = thread->spans.items;
        size_t at = --thread->spans.count;
        while (spans[at].end != end)
            at--;
        if (bb_glossary_at(host->glossary, spans[at].term)->name)
            bb_reducer_add_visits(host->reducer, thread->track, spans[at].state.scope, 1,
                                  spans[at].ns);
        if (spans[at].backward)
            bb_reducer_add_visits(host->reducer, thread->track, spans[at].backward, 1,
                                  spans[at].ns);
        for (; at < thread->spans.count; at++) {
            spans[at] = spans[at + 1];
            derive_state(host, &spans[at], at ? &spans[at - 1].state : &thread->outside);
        }
    }
}

static void release_call(struct bb_host *host, struct thread *thread)
{
    if (thread->holds_call)
        bb_reducer_add_call(host->reducer, thread->track, thread->call);
    bb_each(alias, &thread->aliases)
        bb_reducer_add_alias(host->reducer, thread->track, *alias);
    thread->holds_call = false;
    thread->aliases.count = 0;
}

static void add_call(struct bb_host *host, struct thread *thread, const struct bb_event *event)
{
    const struct bb_term *term = bb_glossary_at(host->glossary, event->term);
    const struct state *state = state_of(thread);
    struct bb_call *last = &thread->call;
    bool has_work = bb_trace_has_work(host->trace, thread->process, event->correlation);
    bool is_repeat = event->correlation == last->correlation && event->start <= last->end &&
                     event->correlation != BB_CALL_WITHOUT_ID;
    if (is_repeat)
        return;
    if (event->start < last->end && event->end <= last->end) {
        if (has_work)
            bb_vec_push(&thread->aliases, event->correlation);
        last->has_queued |= has_work;
        return;
    }
    last->end = BB_MIN(last->end, event->start); /* Rounding can make neighbours overlap. */
    release_call(host, thread);
    thread->holds_call = true;
    *last = (struct bb_call){ .start = event->start,
                              .end = event->end,
                              .stack = state->launch_stack ? state->launch_stack : state->stack,
                              .scope = state->scope,
                              .operation = term->operation,
                              .correlation = event->correlation,
                              .kind = term->call_kind,
                              .has_queued = has_work,
                              .is_graph = term->launches_graph };
    if (term->launches_kernel)
        bb_counters_add_launch(host->counters, thread->track, last);
}

/* Stands for the time between the backward pass's operators. */
static uint32_t engine_stack(struct bb_catalog *catalog)
{
    return bb_catalog_stack(catalog, 0,
                            bb_catalog_bare_frame(catalog, BB_FUNCTION_NATIVE, "autograd::engine"));
}

/* The main thread waits while another runs the backward pass. It also does between two of that
 * pass's operators, unless it has shown a sign of life. */
static void await_backward(struct bb_host *host, struct thread *worker,
                           const struct bb_event *event)
{
    struct thread *main = worker->main;
    uint32_t id = bb_track_id(worker->track);
    leave_spans(host, main, event->start);
    bool goes_on = main->booked <= main->backward_end;
    if (goes_on && main->backward_end < event->start) {
        struct bb_segment gap = { .start = BB_MAX(main->backward_end, worker->booked),
                                  .end = event->start,
                                  .stack = engine_stack(host->glossary->catalog),
                                  .cause = BB_CAUSE_NATIVE };
        if (worker->spans.count == 0 && gap.start < gap.end)
            bb_track_add_segment(worker->track, gap);
    }
    if (!goes_on || main->backward_thread != id)
        book(host, main, goes_on ? BB_MIN(main->backward_end, event->start) : event->start);
    /* With a thread for each of several devices, the reducer picks the busier. */
    bool is_shared = main->backward_end > event->start && main->backward_thread != id;
    main->backward_thread = is_shared ? 0 : id;
    main->backward_end = BB_MAX(main->backward_end, event->end);
}

static void add_collective(struct bb_host *host, struct thread *main, const struct bb_event *event)
{
    uint32_t frame = bb_glossary_at(host->glossary, event->term)->frame;
    leave_spans(host, main, event->start);
    if (main->collectives.count < MOST_COLLECTIVES)
        bb_vec_push(&main->collectives, (struct collective){ event->start, event->end, frame });
}

static struct forward *forward_slot(const struct bb_host *host, const struct thread *thread,
                                    int64_t sequence)
{
    return &host->forwards[((uint64_t)sequence + thread->process * UINT64_C(40503)) %
                           FORWARD_SLOTS];
}

static struct origin origin_of(const struct bb_host *host, const struct thread *thread,
                               int64_t sequence)
{
    const struct forward *slot = forward_slot(host, thread, sequence);
    return slot->sequence == sequence && slot->process == thread->process ? slot->origin
                                                                          : (struct origin){ 0 };
}

static void count_operator(struct bb_host *host, const struct thread *thread,
                           const struct bb_event *event)
{
    const struct state *state = state_of(thread);
    /* Operators share a number until one of them makes a node of the graph, so the last counts. */
    if (event->span.number >= 0 && !state->is_backward)
        *forward_slot(host, thread, event->span.number) =
            (struct forward){ event->span.number,
                              thread->process,
                              { state->python_stack,
                                bb_catalog_layer_scope(host->glossary->catalog, state->scope) } };
    if (event->span.flops > 0) {
        uint32_t metric = bb_catalog_metric(host->glossary->catalog, BB_METRIC_FLOPS, "FLOP",
                                            host->trace->source);
        struct bb_amount amount = { .metric = metric,
                                    .stack = state->stack,
                                    .scope = state->scope,
                                    .value = event->span.flops };
        bb_reducer_add_amount(host->reducer, thread->track, amount);
    }
}

static void add_step(struct bb_host *host, const struct thread *thread,
                     const struct bb_event *event)
{
    host->stepping = host->stepping ? host->stepping : thread;
    if (host->stepping != thread)
        return;
    bb_reducer_begin_step(host->reducer, event->start);
    bb_reducer_end_step(host->reducer, thread->track, event->span.number, event->end);
}

static bool check_limits(const struct bb_host *host, const struct thread *thread,
                         struct bb_error *err)
{
    return thread->spans.count < DEEPEST_NESTING
               ? bb_glossary_check(host->glossary, err)
               : bb_fail(err, 0, "events may nest %d deep at most", DEEPEST_NESTING);
}

bool bb_host_enter(struct bb_host *host, const struct bb_event *event, struct bb_error *err)
{
    struct thread *thread = &host->threads[event->place];
    const struct bb_term *term = bb_glossary_at(host->glossary, event->term);
    if (!thread->track)
        return true;
    leave_spans(host, thread, event->start);
    struct bb_error what;
    if (!check_limits(host, thread, &what))
        return bb_fail(err, 0, "%s: %" PRId64 " ns after its start: %s", host->trace->path,
                       event->start, what.message);
    const struct state *outer = state_of(thread);
    if (term->is_backward && !outer->is_backward && thread != thread->main)
        await_backward(host, thread, event);
    if (term->cause == BB_CAUSE_COMM && thread != thread->main)
        add_collective(host, thread->main, event);
    if (term->cause == BB_CAUSE_COMM && term->name && bb_is_host_collective(term->name))
        bb_reducer_add_collective(
            host->reducer, thread->track,
            bb_catalog_operation(host->glossary->catalog, BB_OPERATION_COLLECTIVE, term->name),
            event->start, event->end);
    book(host, thread, event->start);

    struct span span = {
        .end =
            outer->overhangs < MOST_OVERHANGS ? event->end : BB_MIN(event->end, outer->lasts_until),
        .ns = event->end - event->start,
        .term = event->term,
        .details = event->span.details,
        .listed_stack = event->span.stack,
        .origin =
            term->is_backward ? origin_of(host, thread, event->span.number) : (struct origin){ 0 },
    };
    derive_state(host, &span, outer);
    bb_vec_push(&thread->spans, span);

    if (term->kind == BB_TERM_CALL)
        add_call(host, thread, event);
    else if (term->kind == BB_TERM_OPERATOR)
        count_operator(host, thread, event);
    else if (term->is_step)
        add_step(host, thread, event);
    return true;
}

void bb_host_reach(struct bb_host *host, int64_t time)
{
    for (size_t i = 0; i < host->trace->threads.count; i++) {
        struct thread *thread = &host->threads[i];
        if (!thread->track)
            continue;
        leave_spans(host, thread, time);
        book_until(host, thread, time, true);
        release_call(host, thread);
    }
}
