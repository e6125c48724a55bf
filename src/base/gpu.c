#include "base/gpu.h"

#include "base/macros.h"
#include "base/text.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>

enum bb_call_kind bb_call_kind_of(const char *name)
{
    static const struct {
        const char *parts[6];
        enum bb_call_kind kind;
    } rules[] = {
        { { "Node", "HostFunc", "LaunchConfiguration" }, BB_CALL_OTHER },
        { { "Synchronize" }, BB_CALL_SYNC },
        { { "Memcpy" }, BB_CALL_COPY },
        { { "Launch", "Memset" }, BB_CALL_LAUNCH },
        { { "Malloc", "Alloc", "Free", "HostRegister", "HostUnregister" }, BB_CALL_MEMORY },
        { { "MemCreate", "MemMap", "MemUnmap", "MemRelease" }, BB_CALL_MEMORY },
    };
    for (size_t i = 0; i < BB_COUNT(rules); i++)
        if (bb_contains_any(name, rules[i].parts))
            return rules[i].kind;
    return BB_CALL_OTHER;
}

void bb_gpu_format_uuid(const uint8_t uuid[16], char text[BB_UUID_TEXT_SIZE])
{
    text = stpcpy(text, "GPU");
    for (int i = 0; i < 16; i++)
        text +=
            sprintf(text, i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-%02x" : "%02x", uuid[i]);
}
