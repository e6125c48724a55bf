#include "session/pytorch.h"

#include "base/clock.h"
#include "base/text.h"
#include "session/calls.h"
#include "session/registry.h"
#include "torch/record_function.h"

static void push_operator(struct bb_session *session, struct bb_session_thread *thread,
                          bb_torch_call function)
{
    struct bb_open_call call = bb_thread_innermost(thread);
    if (!call.call || !session->config.enable_op_profiling ||
        thread->open.count >= BB_DEEPEST_NESTING)
        return;
    call.kind = BB_OPEN_OPERATOR;
    call.token = function;
    call.node = bb_calls_operator_node(session, call.node,
                                       bb_texts_add(&session->texts, bb_torch.name(function)));
    call.start = bb_now();
    bb_vec_push(&thread->open, call);
}

static enum boundby_status begin_operator(struct bb_session *session, const void *function)
{
    struct bb_session_thread *thread = bb_calling_thread_if_known(session);
    if (thread)
        push_operator(session, thread, function);
    return BOUNDBY_OK;
}

/* Whose gradients it computes shows only when the node inside it starts. A backward pass inside
 * another, as reentrant checkpointing runs, counts with the outer one. */
static enum boundby_status begin_engine(struct bb_session *session, const void *function)
{
    struct bb_session_thread *thread = bb_calling_thread(session);
    if (thread->open.count == 0)
        bb_vec_push(&thread->open, (struct bb_open_call){ BB_OPEN_BACKWARD, function,
                                                          .start = bb_now(), .is_backward = true });
    return BOUNDBY_OK;
}

static enum boundby_status begin_gradient(struct bb_session *session, const void *function)
{
    struct bb_session_thread *thread = bb_calling_thread_if_known(session);
    struct bb_open_call *engine = thread ? bb_vec_last(&thread->open) : NULL;
    if (!engine)
        return BOUNDBY_OK;
    if (engine->kind == BB_OPEN_BACKWARD && !engine->call) {
        /* A node with no number stores the gradient that the one before it computed. */
        int64_t number = bb_torch_number(function);
        if (number >= 0)
            thread->last_call =
                bb_graph_maker(&session->graph, bb_torch_forward_thread(function), number);
        const struct bb_layer_call *call = bb_graph_call(&session->graph, thread->last_call);
        if (call) {
            engine->call = thread->last_call;
            engine->stack = call->stack;
            engine->node = session->config.enable_layer_timing
                               ? bb_tree_add_backward(&session->tree, call->node)
                               : 0;
        }
    }
    push_operator(session, thread, function);
    return BOUNDBY_OK;
}

static void book_operator(struct bb_session *session, const struct bb_session_thread *thread,
                          const struct bb_open_call *call, int64_t ns)
{
    uint32_t type = bb_tree_node(&session->tree, call->node).key.subject;
    bool is_recursive = false;
    bb_each(outer, &thread->open)
        is_recursive |= outer->kind == BB_OPEN_OPERATOR &&
                        bb_tree_node(&session->tree, outer->node).key.subject == type;
    struct bb_operation_total *total = bb_operation_total(&session->operations, type);
    bb_operation_count(total, ns, call->stack);
    bb_figure_add(&total->ns, is_recursive ? 0 : ns);
    bb_tree_count(&session->tree, call->node);
    bb_thread_charge(session, thread, call->node, call->stack, ns);
}

static void book_backward(struct bb_session *session, const struct bb_session_thread *thread,
                          const struct bb_open_call *engine, int64_t ns)
{
    for (uint32_t id = engine->node; id; id = bb_tree_node(&session->tree, id).key.parent)
        bb_thread_charge(session, thread, id, engine->stack, ns);
    for (struct bb_layer_call *call = bb_graph_call(&session->graph, engine->call); call;
         call = bb_graph_call(&session->graph, call->caller)) {
        struct bb_session_layer *layer =
            bb_layer_at(&session->layers, bb_tree_layer_of(&session->tree, call->node));
        struct bb_call_times *times = bb_layer_times(layer, call->number);
        if (times)
            bb_figure_add(&times->backward_ns, ns);
        layer->backward_calls += !call->has_backward;
        call->has_backward = true;
    }
}

static enum boundby_status end_call(struct bb_session *session, const void *function)
{
    struct bb_session_thread *thread = bb_calling_thread_if_known(session);
    if (!thread || bb_thread_innermost(thread).token != function)
        return BOUNDBY_OK;
    struct bb_open_call call = thread->open.items[--thread->open.count];
    int64_t now = bb_now();
    if (call.call)
        bb_figure_raise(&session->last_activity, now - session->start);
    if (call.kind == BB_OPEN_OPERATOR)
        book_operator(session, thread, &call, now - call.start);
    else if (call.node)
        book_backward(session, thread, &call, now - call.start);
    return BOUNDBY_OK;
}

/* One that is asynchronous may end on any thread. */
static void **on_operator(void **context, bb_torch_call function)
{
    const char *name = bb_torch.name(function);
    *context = NULL;
    if (*name && !bb_torch.is_async(function))
        bb_registry_use_each(
            BB_WATCHING_SESSIONS,
            bb_starts_with(name, BB_TORCH_ENGINE_PREFIX) ? begin_engine : begin_operator, function);
    return context;
}

static void **on_gradient(void **context, bb_torch_call function)
{
    *context = NULL;
    bb_registry_use_each(BB_WATCHING_SESSIONS, begin_gradient, function);
    return context;
}

static void on_end(bb_torch_call function, void *context)
{
    (void)context;
    bb_registry_use_each(BB_WATCHING_SESSIONS, end_call, function);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t holders;
static uint64_t operators, gradients; /* The callbacks' handles. */

bool bb_pytorch_hold(void)
{
    static bool is_found;
    bb_fork_delay_begin();
    pthread_mutex_lock(&lock);
    bool is_held = is_found = is_found || bb_torch_find();
    if (is_held && holders++ == 0) {
        operators = bb_torch_add(BB_TORCH_FUNCTION, on_operator, on_end);
        gradients = bb_torch_add(BB_TORCH_BACKWARD_FUNCTION, on_gradient, on_end);
    }
    pthread_mutex_unlock(&lock);
    bb_fork_delay_end();
    return is_held;
}

void bb_pytorch_release(void)
{
    bb_fork_delay_begin();
    pthread_mutex_lock(&lock);
    if (--holders == 0) {
        bb_torch.remove(operators);
        bb_torch.remove(gradients);
    }
    pthread_mutex_unlock(&lock);
    bb_fork_delay_end();
}
