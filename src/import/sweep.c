#include "import/sweep.h"

#include "base/macros.h"

#include <stdbool.h>
#include <string.h>

typedef signed char block __attribute__((vector_size(16)));

static block block_at(const char *text)
{
    block bytes;
    memcpy(&bytes, text, sizeof bytes);
    return bytes;
}

int64_t bb_count_lines(const char *text, size_t size)
{
    int64_t lines = 0;
    /* In rounds short enough for a count to fit in a byte. */
    while (size >= sizeof(block)) {
        block counts = { 0 };
        for (int left = INT8_MAX; left && size >= sizeof(block); left--) {
            counts -= block_at(text) == '\n';
            text += sizeof(block);
            size -= sizeof(block);
        }
        for (size_t i = 0; i < sizeof(block); i++)
            lines += counts[i];
    }
    while (size > 0)
        lines += text[--size] == '\n';
    return lines;
}

/* The furthest that a value's first letter is from the quote in `": -nan`. */
#define REACH 4

static block begins_word(const char *text)
{
    block lower = block_at(text) | ' ';
    return (lower == 'i') | (lower == 'n');
}

static bool may_hold_non_number(const char *text)
{
    block found = (block_at(text) == '"') & (block_at(text + 1) == ':') &
                  (begins_word(text + 2) | begins_word(text + 3) | begins_word(text + REACH));
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return halves[0] | halves[1];
}

static void blank_value_after(char *quote)
{
    static const char *const words[] = { "Infinity", "inf", "nan", "N/A" };
    char *value = quote + 2 + (quote[2] == ' '), *word = value + (*value == '-');
    for (size_t i = 0; i < BB_COUNT(words); i++) {
        size_t length = strlen(words[i]);
        if (strncasecmp(word, words[i], length) == 0 && strspn(word + length, ",} \r\n")) {
            memset(value, ' ', (size_t)(word - value) + length);
            value[0] = '[';
            value[1] = ']';
        }
    }
}

void bb_blank_non_numbers(char *text, size_t size)
{
    for (size_t start = 1; start < size; start += sizeof(block)) {
        size_t end = BB_MIN(start + sizeof(block), size);
        if (end + REACH <= size && !may_hold_non_number(text + start))
            continue;
        for (size_t at = start; at < end; at++)
            if (text[at] == '"' && text[at + 1] == ':' && text[at - 1] != '\\')
                blank_value_after(text + at);
    }
}
