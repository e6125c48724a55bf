/* Keeps the texts that a program registers with NVTX, in a fixed amount of memory. */
#pragma once

/* A copy that lasts as long as the process, and is the same for the same text; or NULL once there
 * is no room. Thread-safe, and never waits. */
const char *bb_cuda_text_keep(const char *text);
