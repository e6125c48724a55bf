/* Keeps the cost of timing operators low where they are tiny. Steps then form groups, of which one
 * step, drawn at random, is timed and stands for the rest.
 *
 * That holds only from a model's call to the end of its work. What a program does in between, or
 * after its last step, is not alike from step to step, so it is always timed as itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For how many an operator that begins now stands, or 0 if it is not timed. Thread-safe. */
uint16_t bb_thinning_weigh(void);

/* Whether this step is one of a group. Thread-safe. */
bool bb_thinning_is_active(void);

/* Whether that long is far more than a whole step usually takes. Thread-safe. */
bool bb_thinning_is_overlong(int64_t ns);

/* No further groups are formed. Thread-safe. */
void bb_thinning_forbid(void);

/* The rest is not thread-safe. */

void bb_thinning_next_step(int64_t time);

/* In an overlong step, as with an evaluation, it is timed as itself. */
void bb_thinning_begin_model(int64_t time);
void bb_thinning_end_model(void);

/* From the next step on, `hook` is told whenever timing stops or resumes. It may be NULL. */
void bb_thinning_watch(void (*hook)(bool is_timed));

/* Does not call the hook, so that it is safe in a forked child. */
void bb_thinning_restart(void);
