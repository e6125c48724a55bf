/* Finds the ends of steps, from the surest sign that the program gives. Thread-safe. */
#pragma once

#include "wire/records.h"

/* A layer or region is entered. `model` is the `source` that bb_steps_mark() will get once that has
 * ended, or 0. */
void bb_steps_note_work(uint64_t model);

/* A model has returned, and no backward pass can follow. */
void bb_steps_note_inference(void);

/* `source` tells several models or optimizers apart, of which one leads: each of a GAN's iterations
 * is one step. Another takes over once it has given two signs and the leader none. */
void bb_steps_mark(enum bb_step_sign sign, uint64_t source);

/* Forgets all signs, for a forked child or a new recording. Not thread-safe. */
void bb_steps_restart(void);
