#include "agent/cuda/note.h"

#include "agent/link.h"

#include <stdarg.h>
#include <stdio.h>

void bb_cuda_note(const char *format, ...)
{
    char text[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    bb_link_note(text);
}
