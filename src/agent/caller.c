#include "agent/caller.h"

#include "agent/python.h"
#include "agent/stack.h"
#include "base/hash.h"

#include <errno.h>
#include <unistd.h>

/* Native stacks cannot be compared without unwinding them, so each is sent, under this number. */
#define NATIVE_CALLER 1
#define FIRST_PYTHON_CALLER 2

uint32_t bb_caller_tid(void)
{
    const struct bb_agent_thread *thread = bb_thread_self();
    return thread ? thread->tid : (uint32_t)gettid();
}

static bool send_caller(const struct bb_agent_thread *thread, uint16_t caller,
                        const struct bb_registers *registers, struct bb_py_vantage vantage)
{
    struct bb_wire_caller head = { .tid = thread->tid, .caller = caller };
    return bb_stack_send(BB_RECORD_CALLER, &head, offsetof(struct bb_wire_caller, stack),
                         &thread->calling.stack, registers, vantage);
}

static uint16_t identify_python(struct bb_agent_thread *thread, struct bb_py_vantage vantage)
{
    const struct bb_py_stack *stack = &thread->calling.stack;
    if (stack->walk.count == 0)
        return BB_CALLER_NONE;
    uint64_t hash = 0;
    for (uint32_t i = 0; i < stack->walk.count; i++)
        hash = bb_hash_word(hash, stack->frames[i].code + stack->frames[i].offset);
    uint16_t caller = FIRST_PYTHON_CALLER + hash % (BB_CALLER_COUNT - FIRST_PYTHON_CALLER);
    if (thread->callers[caller] != hash && !send_caller(thread, caller, NULL, vantage))
        return BB_CALLER_NONE;
    thread->callers[caller] = hash;
    return caller;
}

uint16_t bb_caller_identify(void)
{
    struct bb_agent_thread *thread = bb_thread_self();
    if (!thread)
        return BB_CALLER_NONE;
    int saved_errno = errno;
    struct bb_registers registers;
    bb_registers_here(&registers);
    struct bb_py_vantage vantage = bb_stack_vantage(thread, registers.value[BB_REGISTER_SP]);
    vantage.at_rest = true;
    bb_python_capture(&thread->calling.thread, vantage, &thread->calling.stack);

    uint16_t caller = BB_CALLER_NONE;
    if (bb_python())
        caller = identify_python(thread, vantage);
    else if (send_caller(thread, NATIVE_CALLER, &registers, vantage))
        caller = NATIVE_CALLER;
    errno = saved_errno;
    return caller;
}
