/* Turns other tools' traces into a profile. docs/import.md describes the result. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

/* The files to import, each once. A zeroed list is empty. */
struct bb_import_file {
    char *path;
    bool is_from_folder; /* Then it is passed over if it turns out to be no trace. */
    uint64_t device, inode;
    int64_t size;
};

typedef BB_VEC(struct bb_import_file) bb_import_list;

/* Adds a file, or those in a folder that look like traces. */
BB_MUST_CHECK bool bb_import_list_add(bb_import_list *list, const char *path, struct bb_error *err);
void bb_import_list_free(bb_import_list *list);

/* Whether this file, under any name, is in the list. */
bool bb_import_list_has(const bb_import_list *list, const char *path);

/* Whether `path` is a folder, or a plain file that begins as some kind of trace does. */
bool bb_import_recognizes(const char *path);

struct bb_import_listener {
    void (*progress)(double share); /* From 0 to 1. */
    void (*warn)(const char *message);
};

/* Makes a profile of the empty file at `output`, with a recording for each trace in order of rank.
 * On failure the file holds nothing of use. */
BB_MUST_CHECK bool bb_import(const bb_import_list *list, const char *output,
                             const struct bb_import_listener *listener, struct bb_error *err);
