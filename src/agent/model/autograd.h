/* Ties the backward pass to the layers of the forward pass, with no hook on any tensor.
 *
 * PyTorch numbers the nodes of its graph as each thread makes them. So those made between a layer's
 * entry and exit are that layer's, in-place operators included. Thread-safe. */
#pragma once

#include <stdint.h>

/* The functions of PyTorch that give the calling thread's id and its next number. */
void bb_autograd_connect(uint64_t (*thread)(void), uint64_t (*next_number)(void));

/* The one that the calling thread will make next, or 0 if PyTorch is not connected. */
uint64_t bb_autograd_next(void);

/* The nodes from `first` up to `end` were made in the scope `forward`. */
void bb_autograd_remember(uint64_t first, uint64_t end, uint32_t forward);

/* That scope, or 0 if there was none or it has been forgotten. */
uint32_t bb_autograd_recall(uint64_t graph_node);

/* For a new recording, in which the numbers of forward nodes mean others. */
void bb_autograd_forget(void);
