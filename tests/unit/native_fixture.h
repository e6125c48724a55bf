/* An unwinder aimed at the test's own process. */
#pragma once

#include "base/alloc.h"
#include "record/native/native.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NATIVE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* Keeps a function a frame of its own, under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

enum { COUNTERS_ONLY = 1 << BB_REGISTER_SP | 1 << BB_REGISTER_PC };

static struct {
    char folder[64];
    char *profile;
    struct bb_writer *writer;
    struct bb_catalog catalog;
    struct bb_modules *modules;
    struct bb_space *space;
    struct bb_native_stack stack;
} the;

static int set_up(void **state)
{
    (void)state;
    struct bb_error err;
    strcpy(the.folder, P_tmpdir "/boundby native XXXXXX");
    assert_non_null(mkdtemp(the.folder));
    the.profile = bb_format("%s/profile", the.folder);
    fclose(bb_allocated(fopen(the.profile, "w")));
    assert_true(bb_writer_create(the.profile, &the.writer, &err));
    bb_catalog_init(&the.catalog, the.writer);
    the.modules = bb_modules_create(&the.catalog);
    the.space = bb_space_create(the.modules, getpid(), NULL);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    bb_space_destroy(the.space);
    bb_modules_destroy(the.modules);
    bb_catalog_deinit(&the.catalog);
    bb_writer_close(the.writer);
    free(the.profile);
    return nftw(the.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* The site of one address. */
static inline struct bb_site *site_at(struct bb_space *space, uint64_t address)
{
    struct bb_snapshot snapshot = { .registers.value[BB_REGISTER_PC] = address,
                                    .known_registers = COUNTERS_ONLY };
    bb_unwind(space, &snapshot, &the.stack);
    assert_true(the.stack.count >= 1);
    return the.stack.frames[0].site;
}

/* xorshift, so that every run sees the same garbage. */
static inline uint64_t next_random(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    return *state ^= *state << 17;
}
