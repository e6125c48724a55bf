#include "session/status.h"

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local struct bb_error latest;

enum boundby_status bb_refuse(enum boundby_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(latest.message, sizeof latest.message, format, arguments);
    va_end(arguments);
    for (char *at = latest.message; *at; at++)
        if ((unsigned char)*at < ' ')
            *at = '?';
    return status;
}

enum boundby_status bb_refuse_for_memory(void)
{
    return bb_refuse(BOUNDBY_NO_MEMORY, "out of memory");
}

const char *boundby_last_error(void)
{
    return latest.message;
}
