/* Watches threads from outside, which is how waits are seen: a signal would interrupt them. */
#pragma once

#include "record/recording.h"

struct bb_observer;

/* The recording must outlive it. */
struct bb_observer *bb_observer_create(struct bb_recording *recording);
void bb_observer_destroy(struct bb_observer *observer);

/* Looks at the threads that are due, for as long as its share of a period lasts. Leaves each a
 * sighting, or marks it as gone. */
void bb_observer_look(struct bb_observer *observer);
