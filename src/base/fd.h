/* File descriptors that close themselves. */
#pragma once

#include "base/macros.h"

#include <unistd.h>

static inline void bb_fd_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

#define BB_AUTO_CLOSE BB_AUTO(bb_fd_close)
