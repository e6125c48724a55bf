/* An alternate signal stack for each thread that has none of its own.
 *
 * The memory below the stack pointer is not always free: oneDNN's matrix kernels, which JAX and
 * TensorFlow run, point it into a buffer on the heap, where a signal's frame would overwrite other
 * data. */
#pragma once

/* Both are for the calling thread. If there is no memory, it goes without. */
void bb_signal_stack_create(void);
void bb_signal_stack_destroy(void);
