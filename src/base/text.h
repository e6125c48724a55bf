/* Text from outside: names, paths and source lines, which may hold anything.
 *
 * All text is UTF-8, whatever the user's locale. Call bb_text_init() first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* If there is no UTF-8 locale to be had, says on standard error that names will be spoilt. */
void bb_text_init(void);

static inline bool bb_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool bb_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

/* `parts` ends in NULL. An extended pattern of fnmatch() takes a hundred times as long for this. */
static inline bool bb_contains_any(const char *text, const char *const parts[])
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts != NULL;
}

/* The marks that reverse the direction of text count, since they can disguise it. */
bool bb_text_is_control(wchar_t character);

/* The caller frees what these return. */

/* From `count` code points of `width` bytes each. Python's escapes of undecodable bytes, U+DC80 to
 * U+DCFF, become those bytes again, so that a path still opens. */
char *bb_text_from_code_points(const void *data, size_t count, size_t width);

/* Valid UTF-8: each byte that is not becomes U+FFFD. */
char *bb_text_valid(const char *text);

/* For a terminal: valid, free of control characters, and cut to `columns` with an ellipsis. */
char *bb_text_printable(const char *text, size_t columns);

/* The same, but cut at the start, as suits a path. */
char *bb_text_printable_end(const char *text, size_t columns);

/* How many columns printable text takes. */
size_t bb_text_width(const char *text);
