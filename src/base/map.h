/* A hash table of fixed-size entries that start with their key.
 *
 * Entries stay in the order of their insertion, so an entry's index can serve as its id. Keys are
 * compared as bytes and so may hold no padding. Inserting moves the entries. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bb_map {
    size_t key_size, entry_size;
    size_t count;
    char *entries;
    uint32_t *slots; /* An entry's index plus one, or 0. */
    size_t slot_count;
};

/* An empty map of `type`, whose first member is called `key`. */
#define BB_MAP_OF(type)                                                                            \
    ((struct bb_map){ .key_size = sizeof(((type *)0)->key), .entry_size = sizeof(type) })

/* Leaves the map empty and usable. */
void bb_map_free(struct bb_map *map);

/* The entry with this key, or NULL. */
void *bb_map_find(const struct bb_map *map, const void *key);

/* The entry with this key. If there is none, adds one that is zero past its key. `added`, which
 * may be NULL, tells which. */
__attribute__((returns_nonnull)) void *bb_map_put(struct bb_map *map, const void *key, bool *added);

static inline void *bb_map_at(const struct bb_map *map, size_t index)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): an empty map has no index. */
    return map->entries + index * map->entry_size;
}

static inline uint32_t bb_map_index(const struct bb_map *map, const void *entry)
{
    return (uint32_t)((size_t)((const char *)entry - map->entries) / map->entry_size);
}

/* Loops with `entry`, a pointer to `type`, at each. The body may not insert. */
#define bb_map_each(type, entry, map)                                                              \
    for (type *entry = (void *)(map)->entries;                                                     \
         (entry) && (entry) < (type *)(void *)(map)->entries + (map)->count; (entry)++)
