#include "agent/signal_stack.h"

#include "agent/interpose.h"
#include "base/macros.h"

#include <stdbool.h>
#include <sys/mman.h>

/* The program's own handlers run here too, if they ask for an alternate stack and have set none.
 * Only the pages that are reached take memory. */
#define STACK_BYTES ((size_t)256 * 1024)
#define GUARD_BYTES ((size_t)4096)

static const stack_t none = { .ss_flags = SS_DISABLE };
static _Thread_local stack_t ours;

static bool is_ours(const stack_t *stack)
{
    return ours.ss_sp && stack->ss_sp == ours.ss_sp && !(stack->ss_flags & SS_DISABLE);
}

static void install_if_vacant(void)
{
    stack_t current;
    if (ours.ss_sp && BB_NEXT(sigaltstack)(NULL, &current) == 0 && current.ss_flags & SS_DISABLE)
        BB_NEXT(sigaltstack)(&ours, NULL);
}

void *bb_signal_stack_create(void)
{
    if (!ours.ss_sp) {
        char *memory = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (memory == MAP_FAILED)
            return NULL;
        mprotect(memory, GUARD_BYTES, PROT_NONE);
        ours = (stack_t){ .ss_sp = memory + GUARD_BYTES, .ss_size = STACK_BYTES };
    }
    install_if_vacant();
    return ours.ss_sp;
}

void bb_signal_stack_keep(ucontext_t *interrupted)
{
    if (ours.ss_sp && interrupted->uc_stack.ss_size == 0)
        interrupted->uc_stack = ours;
}

void bb_signal_stack_free(void *stack)
{
    if (stack)
        munmap((char *)stack - GUARD_BYTES, GUARD_BYTES + STACK_BYTES);
}

void bb_signal_stack_destroy(void)
{
    stack_t current;
    if (!ours.ss_sp || BB_NEXT(sigaltstack)(NULL, &current) != 0 ||
        (is_ours(&current) && BB_NEXT(sigaltstack)(&none, NULL) != 0))
        return;
    bb_signal_stack_free(ours.ss_sp);
    ours.ss_sp = NULL;
}

/* Ours stays hidden, since runtimes adopt a stack that they find, and AddressSanitizer frees it. */
BB_EXPORT int sigaltstack(const stack_t *restrict stack, stack_t *restrict previous)
{
    if (BB_NEXT(sigaltstack)(stack, previous) != 0)
        return -1;
    if (previous && is_ours(previous))
        *previous = none;
    if (stack)
        install_if_vacant();
    return 0;
}
