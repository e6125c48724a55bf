/* The agent cannot be built against each release of PyTorch, so it calls the C++ functions by their
 * mangled names. The layouts here are those of ATen/record_function.h from 2.6 to 2.13. */
#include "agent/model/operators.h"

#include "agent/model/autograd.h"
#include "agent/model/nodes.h"
#include "agent/model/scopes.h"
#include "agent/model/thinning.h"
#include "base/macros.h"

#include <dlfcn.h>
#include <string.h>

#define ENGINE_PREFIX "autograd::engine::evaluate_function"
#define COMPILED_PREFIX "Torch-Compiled Region"

/* at::RecordScope */
enum scope { FUNCTION = 0, BACKWARD_FUNCTION = 1, USER_SCOPE = 7, SCOPE_COUNT = 10 };

/* An at::RecordFunction, of which only a few words are read. */
typedef const int64_t *call;

/* at::RecordFunctionCallback. The first function returns a unique_ptr, which C++ does by filling in
 * and returning a hidden first argument. */
struct callback {
    void **(*start)(void **context, call);
    void (*end)(call, void *context);
    double probability;
    bool scopes[SCOPE_COUNT];
    bool room_for_flags[22]; /* All off, however many a release has. */
};

static struct {
    uint64_t (*add)(struct callback);
    void (*remove)(uint64_t handle), (*disable)(uint64_t handle), (*enable)(uint64_t handle);
    void (*construct)(void *, uint8_t scope), (*destruct)(void *);
    const char *(*name)(call);
    bool (*is_async)(call);
    uint64_t (*thread)(void), (*next_number)(void);
} at;

static const struct {
    void *function;
    const char *symbol;
} symbols[] = {
    { &at.add, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE" },
    { &at.remove, "_ZN2at14removeCallbackEm" },
    { &at.disable, "_ZN2at15disableCallbackEm" },
    { &at.enable, "_ZN2at16reenableCallbackEm" },
    { &at.construct, "_ZN2at14RecordFunctionC1ENS_11RecordScopeE" },
    { &at.destruct, "_ZN2at14RecordFunctionD1Ev" },
    { &at.name, "_ZNK2at14RecordFunction4nameEv" },
    { &at.is_async, "_ZNK2at14RecordFunction7isAsyncEv" },
    { &at.thread, "_ZN2at14RecordFunction15currentThreadIdEv" },
    { &at.next_number, "_ZN2at15sequence_number4peekEv" },
};

/* The words of a call that hold sequence_nr_ and fwd_thread_id_. */
static size_t number_word, thread_word;

static uint64_t operators, gradients, ranges; /* The callbacks' handles. */

static bool find_functions(void)
{
    void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    bool has_all = library != NULL;
    for (size_t i = 0; has_all && i < BB_COUNT(symbols); i++) {
        void *address = dlsym(library, symbols[i].symbol);
        memcpy(symbols[i].function, &address, sizeof address);
        has_all = address != NULL;
    }
    dlerror(); /* The program must not find our failed lookups there. */
    return has_all;
}

/* Their getters are inline, and their offsets vary with the release and the C++ library. But just
 * two members start as -1: sequence_nr_, and debug_handle_, which follows fwd_thread_id_, handle_
 * and is_async_. Setting the last of those proves the order. */
static bool find_words(void)
{
    _Alignas(64) int64_t words[512] = { 0 };
    size_t found[2] = { 0 }, count = 0;
    at.construct(words, FUNCTION);
    for (size_t i = 0; i < BB_COUNT(words); i++)
        if (words[i] == -1 && count++ < BB_COUNT(found))
            found[count - 1] = i;
    bool is_known = count == 2 && found[1] > found[0] + 3 && !at.is_async(words);
    if (is_known) {
        number_word = found[0];
        thread_word = found[1] - 3;
        words[found[1] - 1] ^= 1;
        is_known = at.is_async(words);
        words[found[1] - 1] ^= 1;
    }
    at.destruct(words);
    return is_known;
}

static bool has_prefix(const char *name, const char *prefix)
{
    return name[1] == prefix[1] && strncmp(name, prefix, strlen(prefix)) == 0;
}

/* A compiled function that is no module's is a layer of its own. */
static void enter_compiled(call token, const char *name)
{
    struct bb_node_key type = { BB_NODE_TYPE, .text = "compiled" };
    struct bb_node_key layer = { BB_NODE_LAYER, .subject = bb_node_add(&type), .text = name };
    bb_scope_enter_layer(token, bb_node_add(&layer), false);
}

static void **start_operator(void **context, call function)
{
    const char *name = at.name(function);
    *context = NULL;
    if (!*name || at.is_async(function))
        return context;
    if (has_prefix(name, ENGINE_PREFIX))
        bb_scope_enter_engine(function);
    else if (has_prefix(name, COMPILED_PREFIX) && !bb_scope_is_in_layer())
        enter_compiled(function, name);
    else
        bb_scope_enter_operator(function, name);
    return context;
}

static void **start_gradient(void **context, call function)
{
    int64_t number = function[number_word];
    *context = NULL;
    bb_scope_enter_backward(function, at.name(function),
                            number < 0 ? 0 : bb_graph_node(function[thread_word], number));
    return context;
}

/* One that is asynchronous, as a collective's is, may end on any thread. */
static void **start_range(void **context, call function)
{
    *context = NULL;
    if (!at.is_async(function))
        bb_scope_enter_range(function, at.name(function));
    return context;
}

static void end(call function, void *context)
{
    (void)context;
    bb_scope_leave(function);
}

static uint64_t add(enum scope scope, void **(*start)(void **, call))
{
    struct callback callback = { .start = start, .end = end, .probability = 1 };
    callback.scopes[scope] = true;
    return at.add(callback);
}

static void switch_timing(bool is_timed)
{
    (is_timed ? at.enable : at.disable)(operators);
    (is_timed ? at.enable : at.disable)(gradients);
}

bool bb_operators_watch(void)
{
    if (operators)
        return true;
    if (!find_functions() || !find_words())
        return false;
    bb_autograd_connect(at.thread, at.next_number);
    operators = add(FUNCTION, start_operator);
    gradients = add(BACKWARD_FUNCTION, start_gradient);
    ranges = add(USER_SCOPE, start_range);
    bb_thinning_watch(switch_timing);
    return true;
}

void bb_operators_unwatch(void)
{
    if (!operators)
        return;
    bb_thinning_watch(NULL);
    at.remove(operators);
    at.remove(gradients);
    at.remove(ranges);
    operators = 0;
}
