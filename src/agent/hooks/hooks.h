/* Functions made at run time, each of which stands in for one of the program's. Thread-safe. */
#pragma once

#include "base/cpu_calls.h"

#include <stdbool.h>
#include <stddef.h>

/* The first member of whatever else its `run` needs. */
struct bb_hook {
    void (*run)(struct bb_hook *hook, struct bb_native_call *call);
    void *_Atomic target;
    void *_Atomic *unbound_slot; /* See bb_import. */
    void *stub;                  /* Set when it is published. */
};

/* Room for a struct that begins with a hook. NULL, after a note, if there is no memory. */
void *bb_hook_allocate(size_t size);

/* The address of a function that runs `hook`, which must last for ever. NULL, after a note, if
 * there are too many. */
void *bb_hook_publish(struct bb_hook *hook);

bool bb_hook_is_published(const void *function);

/* For after each call of the target: the loader writes over a slot that it had not bound. */
void bb_hook_take_slot_back(struct bb_hook *hook);

void bb_call_forward(struct bb_native_call *call, void *function);
