/* Errors that reach the user. The caller owns the struct, so failing never allocates. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

struct bb_error {
    char message[1024];
};

/* Describes a failure, followed by the text of `errnum` unless that is 0. Returns false, so that a
 * function can end with `return bb_fail(...)`. */
BB_PRINTF(3) bool bb_fail(struct bb_error *err, int errnum, const char *format, ...);
