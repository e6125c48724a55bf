/* Chooses whose steps are the run's: those of the first process with the surest sign of them. */
#pragma once

#include "record/recording.h"

void bb_steps_add_sign(struct bb_process *process, const struct bb_wire_step *wire);
