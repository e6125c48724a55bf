#include "agent/cuda/rivals.h"

#include "agent/cuda/flusher.h"
#include "agent/hooks/hooks.h"
#include "agent/hooks/imports.h"
#include "agent/link.h"
#include "base/text.h"

#include <dlfcn.h>
#include <errno.h>

enum effect {
    SUBSCRIBES, /* CUPTI itself tells of that. */
    TAKES,
    RELEASES,
};

/* Clients call these in any order, so the first of them is the moment to give way. */
static const struct function {
    const char *prefix;
    enum effect effect;
} functions[] = {
    { "cuptiSubscribe", SUBSCRIBES },     { "cuptiActivityEnable", TAKES },
    { "cuptiActivityRegister", TAKES },   { "cuptiActivitySetAttribute", TAKES },
    { "cuptiProfilerInitialize", TAKES }, { "cuptiUnsubscribe", RELEASES },
    { "cuptiFinalize", RELEASES },
};

struct rival_hook {
    struct bb_hook hook;
    enum effect effect;
    struct rival_hook *next;
};

static _Atomic bool is_taken;

static void give_way(struct bb_hook *hook, struct bb_native_call *call)
{
    int saved_errno = errno;
    enum effect effect = ((struct rival_hook *)hook)->effect;
    if (effect != SUBSCRIBES)
        is_taken = effect == TAKES;
    if (bb_cuda_flusher_is_running()) {
        bb_link_note("Later GPU work was not recorded, because CUPTI serves one tool at a time and "
                     "the program started its own, such as torch.profiler: switch that off.");
        bb_cuda_flusher_stop();
    }
    errno = saved_errno;
    bb_call_forward(call, hook->target);
    bb_hook_take_slot_back(hook);
}

static const struct function *function_named(const char *name)
{
    /* This is asked of every import of every library. */
    if (!bb_starts_with(name, "cupti"))
        return NULL;
    for (size_t i = 0; i < BB_COUNT(functions); i++)
        if (bb_starts_with(name, functions[i].prefix))
            return &functions[i];
    return NULL;
}

static bool is_wanted(const char *name)
{
    return function_named(name) != NULL;
}

static void *replace(const struct bb_import *import)
{
    /* A program may look a function up for each call. */
    static struct rival_hook *_Atomic newest;
    enum effect effect = function_named(import->name)->effect;
    for (const struct rival_hook *each = newest; each; each = each->next)
        if (each->hook.target == import->function &&
            each->hook.unbound_slot == import->unbound_slot && each->effect == effect)
            return each->hook.stub;
    struct rival_hook *made = bb_hook_allocate(sizeof *made);
    if (!made)
        return NULL;
    *made = (struct rival_hook){
        .hook = { give_way, import->function, .unbound_slot = import->unbound_slot },
        .effect = effect,
    };
    void *stub = bb_hook_publish(&made->hook);
    while (!atomic_compare_exchange_weak(&newest, &made->next, made))
        continue;
    return stub;
}

void bb_cuda_rivals_watch(void)
{
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_begun))
        bb_imports_watch((struct bb_import_watcher){ is_wanted, replace, .sees_lookups = true,
                                                     .may_come_late = true });
}

/* PyTorch loads CUPTI on any machine. */
static void watch_if_there_is_a_driver(void)
{
    /* One that is found but may not be loaded is no error. */
    if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) || !dlerror())
        bb_cuda_rivals_watch();
}

void bb_cuda_rivals_expect_if_linked(void)
{
    if (dlsym(RTLD_DEFAULT, "cuptiActivityEnable"))
        watch_if_there_is_a_driver();
    dlerror(); /* The program must not find our failed lookup there. */
}

void bb_cuda_rivals_expect_if_loading(const char *path)
{
    if (strstr(path, "libcupti") || strstr(path, "/cupti/"))
        watch_if_there_is_a_driver();
}

bool bb_cuda_rivals_came_first(void)
{
    return is_taken;
}
