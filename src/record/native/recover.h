/* Finds where a frame ends when its rule cannot tell: the code has no unwind information, or the
 * rule needs a register that a blocked thread does not show. */
#pragma once

#include "record/native/cursor.h"

/* Moves to the frame's caller. On failure the cursor is untouched. */
bool bb_recover_caller(struct bb_cursor *cursor);

/* Where the frame ends if it has a frame pointer and has not grown since its prologue; or 0. */
uint64_t bb_recover_usual_end(const struct bb_cursor *cursor);
