/* Keeps the cost of timing layers and operators low where they are tiny. Steps then form groups, of
 * which one step, drawn at random, is timed and stands for the rest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The nanoseconds that not timing one saves, roughly; see bench/overhead.py. */
enum bb_cost {
    BB_COST_OF_OPERATOR = 200,
    BB_COST_OF_LAYER = 100,
};

/* For how many steps this one stands, or 0 if it is not timed. Thread-safe. */
uint16_t bb_thinning_weigh(enum bb_cost cost);

/* Whether this step is one of a group. Thread-safe. */
bool bb_thinning_is_active(void);

/* The rest is not thread-safe. */

void bb_thinning_next_step(int64_t time);

/* A step that goes on for far longer than the rest, as with an evaluation, neither stands for them
 * nor they for it. From then on it is timed as itself. */
void bb_thinning_check_length(int64_t time);

/* From the next step on, `hook` is told whenever timing stops or resumes. It may be NULL. */
void bb_thinning_watch(void (*hook)(bool is_timed));

/* Does not call the hook, so that it is safe in a forked child. */
void bb_thinning_restart(void);
