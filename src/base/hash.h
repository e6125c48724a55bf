/* A fast hash for tables and fingerprints; not for secrets. Signal-safe, and usable in the agent.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t bb_hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 29);
}

static inline uint64_t bb_hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const char *bytes = data;
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = bb_hash_word(hash, word);
    }
    for (word = size; size > 0; size--)
        word = word << 8 | (unsigned char)*bytes++;
    return bb_hash_word(hash, word);
}

static inline uint64_t bb_hash_text(uint64_t hash, const char *text)
{
    return bb_hash_bytes(hash, text, strlen(text));
}
