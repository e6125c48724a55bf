#include "agent/stack.h"

#include "agent/link.h"
#include "agent/own_memory.h"

/* Where a stack that the program made itself ends is unknown, so less of it is taken. */
#define FOREIGN_STACK_BYTES ((size_t)32 * 1024)

struct bb_py_vantage bb_stack_vantage(const struct bb_agent_thread *thread, uint64_t stack_pointer)
{
    bool is_on_own_stack = thread->stack_top - stack_pointer < thread->stack_size;
    return (struct bb_py_vantage){ .stack_pointer = stack_pointer,
                                   .stack_top = is_on_own_stack ? thread->stack_top : 0 };
}

static void locate_native_stack(struct bb_py_vantage vantage, struct bb_wire_stack *stack)
{
    if (vantage.stack_top) {
        stack->native_address = vantage.stack_pointer - BB_RED_ZONE;
        stack->native_size = BB_MIN(vantage.stack_top - stack->native_address, BB_MAX_STACK_BYTES);
    } else {
        struct bb_own_memory own;
        bb_own_memory_init(&own);
        stack->native_address = vantage.stack_pointer;
        stack->native_size = bb_own_memory_extent(&own, vantage.stack_pointer, FOREIGN_STACK_BYTES);
    }
}

bool bb_stack_send(enum bb_record_type type, const void *head, size_t head_size,
                   const struct bb_py_stack *python, const struct bb_registers *registers,
                   struct bb_py_vantage vantage)
{
    struct bb_wire_stack stack = { .python = python->walk, .native_top = vantage.stack_top };
    if (registers) {
        stack.registers = *registers;
        locate_native_stack(vantage, &stack);
    }
    size_t frames_size = stack.python.count * sizeof *python->frames;
    char *record = bb_link_claim(type, head_size + sizeof stack + frames_size + stack.native_size);
    if (!record)
        return false;
    char *at = mempcpy(record, head, head_size);
    at = mempcpy(at, &stack, sizeof stack);
    at = mempcpy(at, python->frames, frames_size);
    bb_copy_unchecked(at, stack.native_address, stack.native_size);
    bb_ring_commit(record);
    return true;
}
