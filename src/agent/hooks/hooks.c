/* The functions are assembled in advance, since a system may forbid making memory executable. */
#include "agent/hooks/hooks.h"

#include "agent/link.h"

#include <stdlib.h>

/* NumPy with all of SciPy takes about 1,500. */
#define HOOK_COUNT 4096

static struct bb_hook *hooks[HOOK_COUNT];
static _Atomic uint32_t published;

__attribute__((used)) static void run_hook(uint32_t index, struct bb_native_call *call)
{
    hooks[index]->run(hooks[index], call);
}

extern char bb_hook_stubs[] __attribute__((visibility("hidden")));
BB_DEFINE_STUBS(bb_hook_stubs, HOOK_COUNT, run_hook);
BB_DEFINE_FORWARDER(bb_call_forward);

static void note_unwatched(void)
{
    static _Atomic uint32_t noted;
    bb_link_note_once(&noted, "FLOPs and MPI's collectives may be missing, and a profiler of the "
                              "program's own may not be handed CUPTI, since boundby had no room "
                              "to watch all the routines that the program loaded.");
}

void *bb_hook_allocate(size_t size)
{
    void *hook = malloc(size);
    if (!hook)
        note_unwatched();
    return hook;
}

void *bb_hook_publish(struct bb_hook *hook)
{
    size_t index = published++;
    if (index >= HOOK_COUNT) {
        note_unwatched();
        return NULL;
    }
    hooks[index] = hook;
    return hook->stub = bb_hook_stubs + index * BB_STUB_SIZE;
}

bool bb_hook_is_published(const void *function)
{
    return (uintptr_t)function - (uintptr_t)bb_hook_stubs < (size_t)HOOK_COUNT * BB_STUB_SIZE;
}

void bb_hook_take_slot_back(struct bb_hook *hook)
{
    if (!hook->unbound_slot)
        return;
    void *bound = *hook->unbound_slot;
    if (!bb_hook_is_published(bound)) {
        hook->target = bound;
        *hook->unbound_slot = hook->stub;
    }
}
