/* Reads a process's tree of layers, operators and regions into the profile. */
#pragma once

#include "record/recording.h"

/* Books the calls and times that have been added since the last time. Unless `is_last`, a large
 * tree is read less often. */
void bb_model_collect(struct bb_process *process, bool is_last);

/* Gives an API call the scope at `position`, inside the NVTX range that it has as its scope. One of
 * the backward pass also takes the stack from which its forward operator was launched. */
void bb_model_place_call(struct bb_process *process, struct bb_wire_position position,
                         struct bb_call *call);

void bb_model_destroy(struct bb_model *model);
