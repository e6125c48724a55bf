/* cmocka, and a profile to write into. */
#pragma once

#include "base/text.h"
#include "profile/catalog.h"
#include "profile/reader.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

struct scratch {
    char path[32];
    struct bb_writer *writer;
    struct bb_catalog catalog;
};

static inline void scratch_open(struct scratch *scratch)
{
    struct bb_error err;
    bb_text_init();
    strcpy(scratch->path, "/tmp/boundby-test-XXXXXX");
    assert_int_equal(close(mkstemp(scratch->path)), 0);
    assert_true(bb_writer_create(scratch->path, &scratch->writer, &err));
    bb_catalog_init(&scratch->catalog, scratch->writer);
    bb_writer_put(scratch->writer, BB_ROW_RECORDING, BB_TEXT("run"), BB_TEXT("test"), BB_TEXT(""),
                  BB_NUMBER(1), BB_NUMBER(250), BB_NUMBER(0));
}

/* Ends the writing. The caller owns what was written. */
static inline struct bb_profile scratch_read(struct scratch *scratch)
{
    struct bb_error err;
    struct bb_profile profile;
    assert_true(bb_writer_commit(scratch->writer, &err));
    bb_catalog_deinit(&scratch->catalog);
    bb_writer_close(scratch->writer);
    assert_true(bb_profile_read(scratch->path, &profile, &err));
    unlink(scratch->path);
    return profile;
}

/* A repeatable stream of numbers below `limit`. */
static inline int64_t draw(uint64_t *seed, int64_t limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + 1442695040888963407;
    return (int64_t)(*seed >> 33) % limit;
}
