/* A stack is littered with the return addresses of calls that have ended. So a word is taken for
 * the live one only if a call precedes it, that call can have led to this frame's function, and
 * the frames above it unwind without contradiction. In doubt, a frame is left out. */
#include "record/native/recover.h"

#include "record/native/instructions.h"

#define WORD sizeof(uint64_t)

/* How well a return address explains the frame below it. */
enum link {
    LINK_NOT_A_CALL,
    LINK_ELSEWHERE, /* It calls another function. */
    LINK_POSSIBLE,
    LINK_CERTAIN,
};

/* What the call before a return address calls. `module` is NULL if that cannot be told. */
struct target {
    const struct bb_module *module;
    uint64_t address;
};

static bool find_target(struct bb_space *space, uint64_t return_address, struct target *out)
{
    *out = (struct target){ 0 };
    struct bb_location at;
    struct bb_callee callee;
    if (!bb_space_locate(space, return_address - 1, BB_TRUST_NONE, &at))
        return false;
    uint64_t linked = bb_image_code_address(&at.module->image, at.offset) + 1;
    if (!bb_code_call_before(&at.module->image, linked, &callee))
        return false;
    if (callee.address) {
        *out = (struct target){ at.module, callee.address };
    } else if (callee.slot) {
        uint64_t bound = bb_space_peek(space, return_address - linked + callee.slot);
        if (bb_space_locate(space, bound, BB_TRUST_NONE, &at) && at.module->image.elf)
            *out =
                (struct target){ at.module, bb_image_code_address(&at.module->image, at.offset) };
    }
    return true;
}

static bool is_function_of(struct target target, const struct bb_place *place)
{
    return target.module == place->module &&
           bb_range_holds(place->function->extent, target.address);
}

/* By a tail call, or into a part that the compiler split off as cold. */
static bool may_jump_to(struct target target, const struct bb_place *place)
{
    /* In a longer function, bytes that look like an indirect jump are mostly something else. */
    enum {
        LONGEST_THUNK = 64,
        LONGEST_SEARCH = 16 * 1024
    };
    const struct bb_image *image = &target.module->image;
    struct bb_range function = bb_image_function_near(image, target.address);
    if (function.start != target.address) {
        /* Assembly. Without symbols, we cannot tell one such function from the next. */
        return target.module == place->module && !place->rule && !place->function->extent.start;
    }
    if (function.end - function.start <= LONGEST_THUNK && bb_code_jumps_indirectly(image, function))
        return true;
    function.end = BB_MIN(function.end, function.start + LONGEST_SEARCH);
    for (uint64_t at = function.start; target.module == place->module &&
                                       (target.address = bb_code_next_exit(image, function, &at));)
        if (is_function_of(target, place))
            return true;
    return false;
}

static enum link link_to(const struct bb_cursor *frame, uint64_t return_address)
{
    struct target target;
    if (!find_target(frame->space, return_address, &target))
        return LINK_NOT_A_CALL;
    if (is_function_of(target, frame->place))
        return LINK_CERTAIN;
    return !target.module || may_jump_to(target, frame->place) ? LINK_POSSIBLE : LINK_ELSEWHERE;
}

uint64_t bb_recover_usual_end(const struct bb_cursor *cursor)
{
    const struct bb_place *place = cursor->place;
    const struct bb_rule *rule = place->rule;
    if (!rule || rule->cfa.base != BB_REGISTER_FP || rule->cfa.loads)
        return 0;
    /* The return address and the frame pointer are among what it saved. */
    return bb_cursor_sp(cursor) + __builtin_popcount(rule->restored) * WORD +
           bb_code_locals_size(&place->module->image, place->function->extent.start);
}

/* Whether the frames above `caller` bear out that it called `frame`. A stale chain either breaks,
 * or joins the live one at the call that really made `frame`. */
static bool is_borne_out(const struct bb_cursor *frame, struct bb_cursor caller)
{
    enum {
        FRAMES_CHECKED = 16
    };
    for (int i = 0; i < FRAMES_CHECKED; i++) {
        const struct bb_place *callee = caller.place;
        uint64_t end;
        if (callee->rule && (callee->rule->is_outermost || callee->rule->is_signal))
            return true;
        bool is_ruled = bb_cursor_frame_end(&caller, &end);
        if (!is_ruled && !(end = bb_recover_usual_end(&caller)))
            return true;
        if (end > caller.snapshot->address + caller.snapshot->size)
            return !is_ruled ||
                   caller.snapshot->top != caller.snapshot->address + caller.snapshot->size ||
                   bb_snapshot_is_top(caller.snapshot, end);
        struct target target;
        if (!bb_cursor_step(&caller, end, BB_TRUST_NONE))
            return !is_ruled;
        if (!caller.place->rule || caller.place->rule->is_signal)
            return true;
        if (!find_target(caller.space, bb_cursor_pc(&caller), &target))
            return !is_ruled;
        if (is_function_of(target, frame->place) && !is_function_of(target, callee))
            return false;
    }
    return true;
}

static bool try_end(struct bb_cursor *cursor, uint64_t end, enum link least)
{
    uint64_t return_address;
    struct bb_cursor caller = *cursor;
    if (!bb_snapshot_read(cursor->snapshot, end - WORD, &return_address) ||
        link_to(cursor, return_address) < least || !bb_cursor_step(&caller, end, BB_TRUST_NONE) ||
        !is_borne_out(cursor, caller))
        return false;
    *cursor = caller;
    return true;
}

/* Where the frame ends if its code keeps a frame pointer, or else some caller's does; or 0. */
static uint64_t end_by_frame_pointer(const struct bb_cursor *cursor)
{
    uint64_t pointer = cursor->registers.value[BB_REGISTER_FP], saved;
    bool is_usable = !cursor->place->rule && cursor->known_registers >> BB_REGISTER_FP & 1 &&
                     pointer >= bb_cursor_sp(cursor) &&
                     bb_snapshot_read(cursor->snapshot, pointer, &saved);
    return is_usable ? pointer + 2 * WORD : 0;
}

static bool try_frame_pointer(struct bb_cursor *cursor, uint64_t end, enum link least)
{
    if (!try_end(cursor, end, least))
        return false;
    if (bb_snapshot_read(cursor->snapshot, end - 2 * WORD,
                         &cursor->registers.value[BB_REGISTER_FP]))
        cursor->known_registers |= 1 << BB_REGISTER_FP;
    return true;
}

bool bb_recover_caller(struct bb_cursor *cursor)
{
    uint64_t usual = bb_recover_usual_end(cursor), framed = end_by_frame_pointer(cursor);
    if (usual && bb_snapshot_is_top(cursor->snapshot, usual))
        return false;
    if ((usual && try_end(cursor, usual, LINK_ELSEWHERE)) ||
        (framed && try_frame_pointer(cursor, framed, LINK_CERTAIN)))
        return true;

    uint64_t word;
    for (uint64_t slot = bb_cursor_sp(cursor); bb_snapshot_read(cursor->snapshot, slot, &word);
         slot += WORD) {
        uint64_t end = slot + WORD;
        struct bb_location location;
        /* The sampling handler leaves its frames all over the stack. */
        if (!bb_space_locate(cursor->space, word, BB_TRUST_NONE, &location) ||
            location.module->owner == BB_OWNER_AGENT)
            continue;
        if (end == framed
                ? try_frame_pointer(cursor, end, LINK_ELSEWHERE)
                : try_end(cursor, end, end % BB_CALL_ALIGNMENT == 0 ? LINK_POSSIBLE : LINK_CERTAIN))
            return true;
    }
    return false;
}
