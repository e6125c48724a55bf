#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool bb_fail(struct bb_error *err, int errnum, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    if (errnum != 0) {
        size_t used = strlen(err->message);
        snprintf(err->message + used, sizeof err->message - used, ": %s", strerror(errnum));
    }
    return false;
}
