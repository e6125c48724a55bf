/* How to find a caller's registers from one address in the callee: .eh_frame, worked out once. */
#pragma once

#include "base/cpu.h"

#include <elfutils/libdw.h>

/* What a term may start from, besides a register. */
enum {
    BB_BASE_CFA = BB_REGISTER_COUNT, /* The stack pointer before the call. */
    BB_BASE_ZERO,
    BB_BASE_UNKNOWN,
};

/* `base + offset`, or the word there plus `addend`. All that compilers emit fits this form. */
struct bb_term {
    int32_t offset;
    int16_t addend;
    uint8_t base;
    bool loads;
};

struct bb_rule {
    bool is_outermost; /* The function has no caller. */
    bool is_signal;    /* Its "caller" was interrupted, and made no call. */
    uint32_t restored; /* A bit for each register that has a term. */
    struct bb_term cfa;
    struct bb_term terms[]; /* In the order of the registers. */
};

/* NULL if the address has no unwind information. The caller frees it. */
struct bb_rule *bb_rule_create(Dwarf_CFI *cfi, uint64_t address);

/* Whether the return address is known to be on top of the stack there, as on entry. */
bool bb_rule_is_frameless(Dwarf_CFI *cfi, uint64_t address);
