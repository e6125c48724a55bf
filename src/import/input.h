/* A file or a pipe, read in pieces, and inflated on the way if it is gzipped. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct bb_input {
    const char *path;
    struct gzFile_s *file;
    int64_t file_size; /* 0 for a pipe. */
    bool is_gzipped;
    bool is_cut_short; /* As far as gzip can tell. */

    /* The latest, followed by a NUL. It ends at a comma if one is near, so that no short value is
     * parted from its key. */
    char *piece;
    size_t size;    /* 0 at the end. */
    int64_t offset; /* Of the piece, in the inflated data. */

    /* May be NULL. Is told how much of the file has been read, from 0 to 1. */
    void (*report_progress)(void *context, double share);
    void *context;
};

/* Opens the file and reads its first piece. `path` must outlive the input, which the caller closes
 * even on failure. */
BB_MUST_CHECK bool bb_input_open(struct bb_input *input, const char *path, struct bb_error *err);
void bb_input_close(struct bb_input *input);

BB_MUST_CHECK bool bb_input_next(struct bb_input *input, struct bb_error *err);

void bb_input_report_progress(const struct bb_input *input, double share);
