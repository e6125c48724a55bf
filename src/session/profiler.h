/* What is behind the public struct boundby_profiler. */
#pragma once

#include "boundby.h"

#include <pthread.h>

struct boundby_profiler {
    struct boundby_config config; /* Never changes. The folder is absolute, and its own. */
    pthread_mutex_t lock;         /* Guards the history. */
    struct bb_result *oldest, *newest;
    size_t history_count;
};
