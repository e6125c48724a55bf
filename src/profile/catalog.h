/* Gives each file, function, frame, stack and operation its id, and writes it on first sight.
 * Ids start at 1; 0 means none. */
#pragma once

#include "base/map.h"
#include "profile/writer.h"

struct bb_catalog {
    struct bb_writer *writer;
    struct bb_map files, functions, frames, stacks, operations, geometries;
};

/* The writer must outlive the catalog. */
void bb_catalog_init(struct bb_catalog *catalog, struct bb_writer *writer);
void bb_catalog_deinit(struct bb_catalog *catalog);

/* `is_library` counts only at first sight. */
uint32_t bb_catalog_file(struct bb_catalog *catalog, const char *path, bool is_library);

uint32_t bb_catalog_function(struct bb_catalog *catalog, enum bb_function_kind kind,
                             const char *name, uint32_t file, int line);

/* `added` may be NULL. A line of 0 is unknown. */
uint32_t bb_catalog_frame(struct bb_catalog *catalog, uint32_t function, uint32_t file, int line,
                          bool *added);

/* A frame, such as "[not sampled]", that stands for missing ones. */
uint32_t bb_catalog_marker(struct bb_catalog *catalog, const char *name);

/* The stack that `frame` makes when it is called from `parent`. */
uint32_t bb_catalog_stack(struct bb_catalog *catalog, uint32_t parent, uint32_t frame);

/* Whether any of the stack's frames is a line of the user's own. */
bool bb_catalog_has_user_line(const struct bb_catalog *catalog, uint32_t stack);

uint32_t bb_catalog_operation(struct bb_catalog *catalog, enum bb_operation_kind kind,
                              const char *name);

struct bb_geometry {
    uint32_t grid[3], block[3];
    uint32_t shared_bytes, registers;
};

uint32_t bb_catalog_geometry(struct bb_catalog *catalog, const struct bb_geometry *geometry);
