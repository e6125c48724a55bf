#include "record/native/cursor.h"

#define WORD sizeof(uint64_t)

/* A thread's top is a frame pointer, with a return address above it. The main thread's is the first
 * stack pointer, which the dynamic loader aligns before it calls constructors. */
bool bb_snapshot_is_top(const struct bb_snapshot *snapshot, uint64_t frame_end)
{
    return snapshot->top && frame_end + WORD - snapshot->top <= 3 * WORD;
}

/* `cfa` is NULL while that is being worked out. */
static inline bool evaluate(const struct bb_cursor *cursor, struct bb_term term,
                            const uint64_t *cfa, uint64_t *out)
{
    uint64_t value;
    if (term.base == BB_BASE_CFA && cfa)
        value = *cfa + term.offset;
    else if (term.base < BB_REGISTER_COUNT && cursor->known_registers >> term.base & 1)
        value = cursor->registers.value[term.base] + term.offset;
    else
        return false;
    if (term.loads && !bb_snapshot_read(cursor->snapshot, value, &value))
        return false;
    *out = value + term.addend;
    return true;
}

bool bb_cursor_frame_end(const struct bb_cursor *cursor, uint64_t *out)
{
    return cursor->place->rule && evaluate(cursor, cursor->place->rule->cfa, NULL, out);
}

/* Returns which of the caller's registers are known. */
static uint32_t restore(const struct bb_cursor *cursor, uint64_t end, struct bb_registers *caller)
{
    const struct bb_rule *rule = cursor->place->rule;
    uint64_t *pc = &caller->value[BB_REGISTER_PC];
    if (!rule)
        return bb_snapshot_read(cursor->snapshot, end - WORD, pc) ? 1 << BB_REGISTER_PC : 0;
    uint32_t known = cursor->known_registers & BB_REGISTERS_PRESERVED & ~rule->restored;
    const struct bb_term *term = rule->terms;
    for (uint32_t rest = rule->restored; rest; rest &= rest - 1) {
        int number = __builtin_ctz(rest);
        if (evaluate(cursor, *term++, &end, &caller->value[number]))
            known |= 1U << number;
    }
    return known;
}

bool bb_cursor_step(struct bb_cursor *cursor, uint64_t end, enum bb_trust trust)
{
    /* A handler may have a stack of its own, anywhere. vfork() pops its return address. */
    bool is_signal = cursor->place->rule && cursor->place->rule->is_signal;
    if (end < bb_cursor_sp(cursor) && !is_signal)
        return false;
    struct bb_registers caller = cursor->registers;
    uint32_t known = restore(cursor, end, &caller);
    uint64_t pc = caller.value[BB_REGISTER_PC];
    if (!(known >> BB_REGISTER_PC & 1) ||
        (end == bb_cursor_sp(cursor) && pc == bb_cursor_pc(cursor)))
        return false;
    /* A call that never returns may be the last instruction of its function. */
    struct bb_place *place = bb_space_place(cursor->space, is_signal ? pc : pc - 1, trust);
    if (!place)
        return false;
    caller.value[BB_REGISTER_SP] = end;
    cursor->place = place;
    cursor->registers = caller;
    cursor->known_registers = known | 1 << BB_REGISTER_SP;
    return true;
}
