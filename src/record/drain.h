/* Acts on the records that an agent sends. */
#pragma once

#include "record/recording.h"

/* Ignores a record that is malformed. */
void bb_drain_record(struct bb_process *process, const struct bb_ring_record *record);
