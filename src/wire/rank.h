/* A process's rank in a distributed job. Usable in the agent. */
#pragma once

#include <stdint.h>

/* As torchrun, MPI or Slurm set it; -1 if none did. */
int32_t bb_rank_from_environment(void);
