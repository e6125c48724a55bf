#include "session/calls.h"

#include "base/clock.h"

#include <sys/prctl.h>
#include <unistd.h>

static _Thread_local int32_t known_tid;

static int32_t own_tid(void)
{
    if (!known_tid)
        known_tid = gettid();
    return known_tid;
}

void bb_calls_restart_after_fork(void)
{
    known_tid = 0;
}

struct bb_session_thread *bb_calling_thread(struct bb_session *session)
{
    bool added;
    struct bb_session_thread *thread =
        bb_map_put(&session->threads, &(int32_t){ own_tid() }, &added);
    if (added)
        prctl(PR_GET_NAME, thread->name);
    return thread;
}

struct bb_session_thread *bb_calling_thread_if_known(const struct bb_session *session)
{
    return bb_map_find(&session->threads, &(int32_t){ own_tid() });
}

struct bb_open_call bb_thread_innermost(const struct bb_session_thread *thread)
{
    return thread->open.count ? thread->open.items[thread->open.count - 1]
                              : (struct bb_open_call){ 0 };
}

void bb_thread_charge(struct bb_session *session, const struct bb_session_thread *thread,
                      uint32_t node, uint32_t stack, int64_t ns)
{
    uint32_t id = bb_map_index(&session->threads, thread) + 1;
    bb_tree_charge(&session->tree, (struct bb_site_key){ node, BB_MIN(id, BB_MOST_THREADS), stack },
                   ns);
}

uint32_t bb_calls_operator_node(struct bb_session *session, uint32_t outer, uint32_t type)
{
    /* A layer that is not timed must not get its operators' time. */
    if (!session->config.enable_layer_timing && bb_tree_node(&session->tree, outer).holder)
        outer = 0;
    return bb_tree_add_operator(&session->tree, outer, type);
}

static uint32_t add_stack(struct bb_session *session, const struct boundby_frame *frames,
                          size_t count)
{
    return session->config.enable_call_stack
               ? bb_stack_add(&session->places, &session->texts, frames, count)
               : 0;
}

/* Notes the end of something, and returns its start. Both are kept within the session so far. */
static int64_t place_in_time(struct bb_session *session, int64_t start, int64_t ns)
{
    int64_t now = bb_now() - session->start;
    start = start == BB_UNKNOWN ? now - ns : start - session->start;
    bb_figure_raise(&session->last_activity, BB_MIN(start + ns, now));
    return BB_CLAMP(start, 0, now);
}

static uint32_t describe(struct bb_session *session,
                         const struct boundby_layer_execution *execution)
{
    uint32_t id = bb_layers_add(&session->layers, execution->name);
    bb_layer_describe(&session->layers, id, execution, &session->config);
    bb_figure_add(&session->call_samples, execution->samples);
    return id;
}

static void time_forward(struct bb_session *session, const struct bb_session_thread *thread,
                         const struct bb_open_call *call, int64_t ns)
{
    struct bb_session_layer *layer =
        bb_layer_at(&session->layers, bb_tree_layer_of(&session->tree, call->node));
    struct bb_call_times *times = bb_layer_times(layer, call->number);
    if (times)
        times->forward_ns = ns;
    if (ns > layer->longest_ns) {
        layer->longest_ns = ns;
        layer->longest_stack = call->stack;
    }
    bb_thread_charge(session, thread, call->node, call->stack, ns);
}

void bb_calls_record_layer(struct bb_session *session,
                           const struct boundby_layer_execution *execution)
{
    uint32_t id = describe(session, execution);
    int64_t ns = bb_figure_sum(execution->forward_ns, execution->backward_ns);
    if (ns == BB_UNKNOWN)
        return;
    const struct bb_session_thread *thread = bb_calling_thread(session);
    struct bb_open_call outer = bb_thread_innermost(thread);
    struct bb_session_layer *layer = bb_layer_at(&session->layers, id);
    struct bb_open_call call = {
        .node = bb_tree_add_layer(&session->tree, &session->layers,
                                  outer.is_backward ? 0 : outer.node, id),
        .stack = add_stack(session, execution->frames, execution->frame_count),
        .number = layer->calls - 1,
    };
    int64_t start = place_in_time(session, execution->start_ns, ns);
    bool has_forward = execution->forward_ns != BB_UNKNOWN;
    if (has_forward || layer->calls == 0) {
        if (thread->open.count == 0)
            bb_session_steps_call(&session->steps, &session->tree, id, start);
        call.number = bb_layer_count_call(layer);
        bb_tree_count(&session->tree, call.node);
    }
    if (!session->config.enable_layer_timing)
        return;
    if (has_forward)
        time_forward(session, thread, &call, execution->forward_ns);
    if (execution->backward_ns != BB_UNKNOWN) {
        struct bb_call_times *times = bb_layer_times(layer, call.number);
        layer->backward_calls += times->backward_ns == BB_UNKNOWN;
        bb_figure_add(&times->backward_ns, execution->backward_ns);
        bb_thread_charge(session, thread, bb_tree_add_backward(&session->tree, call.node),
                         call.stack, execution->backward_ns);
    }
}

void bb_calls_record_operation(struct bb_session *session,
                               const struct boundby_operation *operation)
{
    if (!session->config.enable_op_profiling)
        return;
    const struct bb_session_thread *thread = bb_calling_thread(session);
    uint32_t outer = bb_thread_innermost(thread).node;
    uint32_t layer = operation->layer ? bb_layers_add(&session->layers, operation->layer) : 0;
    if (layer)
        bb_layer_at(&session->layers, layer)->is_named = true;
    if (layer && layer != bb_tree_layer_of(&session->tree, outer))
        outer = bb_tree_add_layer(&session->tree, &session->layers, outer, layer);
    uint32_t stack = add_stack(session, operation->frames, operation->frame_count);
    uint32_t type = bb_operations_add(&session->operations, operation, stack, &session->config);
    uint32_t node = bb_calls_operator_node(session, outer, type);
    place_in_time(session, operation->start_ns, operation->duration_ns);
    bb_tree_count(&session->tree, node);
    bb_thread_charge(session, thread, node, stack, operation->duration_ns);
}

bool bb_calls_begin_layer(struct bb_session *session,
                          const struct boundby_layer_execution *execution)
{
    struct bb_session_thread *thread = bb_calling_thread(session);
    struct bb_open_call call = bb_thread_innermost(thread);
    if (thread->open.count >= BB_DEEPEST_NESTING)
        return false;
    call.token = NULL;
    call.kind = call.is_backward ? BB_OPEN_REPEAT : BB_OPEN_LAYER;
    if (call.kind == BB_OPEN_LAYER) {
        uint32_t id = describe(session, execution);
        if (thread->open.count == 0)
            bb_session_steps_call(&session->steps, &session->tree, id, bb_now() - session->start);
        bb_graph_assign(&session->graph, &thread->next_graph_node, call.call);
        call.node = bb_tree_add_layer(&session->tree, &session->layers, call.node, id);
        call.stack = add_stack(session, execution->frames, execution->frame_count);
        call.number = bb_layer_count_call(bb_layer_at(&session->layers, id));
        call.call = bb_graph_add_call(
            &session->graph,
            (struct bb_layer_call){ call.call, call.node, call.stack, call.number, false });
        bb_tree_count(&session->tree, call.node);
    }
    call.start = bb_now();
    bb_vec_push(&thread->open, call);
    return true;
}

bool bb_calls_end_layer(struct bb_session *session, int64_t now)
{
    struct bb_session_thread *thread = bb_calling_thread_if_known(session);
    size_t depth = thread ? thread->open.count : 0;
    while (depth > 0 && thread->open.items[depth - 1].token)
        depth--;
    if (depth == 0)
        return false;
    struct bb_open_call call = thread->open.items[depth - 1];
    thread->open.count = depth - 1;
    if (call.kind == BB_OPEN_REPEAT)
        return true;
    bb_graph_assign(&session->graph, &thread->next_graph_node, call.call);
    bb_figure_raise(&session->last_activity, now - session->start);
    if (session->config.enable_layer_timing)
        time_forward(session, thread, &call, now - call.start);
    return true;
}

void bb_calls_excuse(struct bb_session *session, int64_t ns)
{
    struct bb_session_thread *thread = bb_calling_thread_if_known(session);
    session->reading_ns += ns;
    if (thread)
        bb_each(call, &thread->open)
            call->start += ns;
}
