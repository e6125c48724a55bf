#include "record/native/recover.h"

enum outcome {
    OUTCOME_CALLER,
    OUTCOME_TOP,
    OUTCOME_LOST,
};

/* Moves to the caller if there is one, and gives the frame's end as far as that is known. */
static enum outcome leave_frame(struct bb_cursor *cursor, uint64_t *end)
{
    const struct bb_snapshot *snapshot = cursor->snapshot;
    const struct bb_rule *rule = cursor->place->rule;
    bool is_ruled = bb_cursor_frame_end(cursor, end);
    if (!is_ruled)
        *end = snapshot->address + snapshot->size;
    if (rule && rule->is_outermost)
        return OUTCOME_TOP;
    if (is_ruled && bb_cursor_step(cursor, *end, BB_TRUST_UNWOUND))
        return OUTCOME_CALLER;
    if (is_ruled && bb_snapshot_is_top(snapshot, *end))
        return OUTCOME_TOP;

    /* A frame that ends within the copy, but at no return address, has a wrong rule. Assembly often
     * does. */
    if (*end - snapshot->address <= snapshot->size && bb_recover_caller(cursor)) {
        *end = bb_cursor_sp(cursor);
        return OUTCOME_CALLER;
    }
    bool is_top = !is_ruled && (bb_snapshot_is_top(snapshot, bb_cursor_sp(cursor)) ||
                                bb_snapshot_is_top(snapshot, bb_recover_usual_end(cursor)));
    return is_top ? OUTCOME_TOP : OUTCOME_LOST;
}

void bb_unwind(struct bb_space *space, const struct bb_snapshot *snapshot,
               struct bb_native_stack *out)
{
    struct bb_cursor cursor = { .space = space,
                                .snapshot = snapshot,
                                .registers = snapshot->registers,
                                .known_registers = snapshot->known_registers };
    cursor.place = bb_space_place(space, bb_cursor_pc(&cursor), BB_TRUST_EXECUTED);
    if (!cursor.place)
        cursor.place = bb_space_unknown_place(space);

    enum outcome outcome = OUTCOME_CALLER;
    uint64_t floor = bb_cursor_sp(&cursor);
    for (out->count = 0; outcome == OUTCOME_CALLER && out->count < BB_MAX_NATIVE_FRAMES;) {
        struct bb_native_frame *frame = &out->frames[out->count++];
        frame->site = &cursor.place->site;
        outcome = leave_frame(&cursor, &frame->end);
        floor = frame->end = BB_MAX(frame->end, floor);
    }
    out->is_whole = outcome == OUTCOME_TOP;
}
