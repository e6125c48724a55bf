/* The agent's life in a process: its start, each fork, and its exit. */
#pragma once

/* Runs as a constructor, and does nothing the second time. A library whose constructor comes first,
 * such as OpenBLAS, may need it sooner. */
void bb_agent_start(void);
