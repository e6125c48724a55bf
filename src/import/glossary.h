/* What the names in a trace mean. Each is studied once, and is then known by a number from 1. */
#pragma once

#include "profile/catalog.h"

enum bb_term_kind {
    BB_TERM_FRAME, /* Of Python. */
    BB_TERM_LAYER,
    BB_TERM_RANGE,
    BB_TERM_OPERATOR,
    BB_TERM_WAIT, /* A call of the operating system. */
    BB_TERM_CALL,
    BB_TERM_KERNEL,
    BB_TERM_COPY,
    BB_TERM_FILL,
    /* For formats that do not tell operators from ranges. It becomes one or the other. */
    BB_TERM_OPERATOR_OR_RANGE,
};

struct bb_term {
    uint64_t key;
    enum bb_term_kind kind;
    char *name; /* Of a scope; else NULL. */
    uint32_t frame, operation;

    enum bb_cause cause; /* Of the time inside it. `python` says nothing. */
    bool is_wait;        /* A thread that is in it has nothing to do. */
    bool is_step, is_backward;

    enum bb_call_kind call_kind;
    bool launches_graph, launches_kernel;

    enum bb_operation_kind work_kind;
    enum bb_memory_kind source, destination;
};

struct bb_glossary {
    struct bb_catalog *catalog;
    struct bb_map terms, details, stacks, scopes;
    size_t name_bytes, detail_bytes;
    bool has_dropped_details;
};

/* The catalog must outlive the glossary. */
void bb_glossary_init(struct bb_glossary *glossary, struct bb_catalog *catalog);
void bb_glossary_deinit(struct bb_glossary *glossary);

/* The term may be of another kind than was asked for, where its name says so. Names that differ
 * only in an address or a step's number share one. */
uint32_t bb_glossary_find(struct bb_glossary *glossary, enum bb_term_kind kind, const char *name);

/* For formats that give a copy's ends apart from its name. */
uint32_t bb_glossary_find_copy(struct bb_glossary *glossary, enum bb_memory_kind source,
                               enum bb_memory_kind destination);

/* Valid until the next term is found. */
static inline const struct bb_term *bb_glossary_at(const struct bb_glossary *glossary,
                                                   uint32_t term)
{
    return bb_map_at(&glossary->terms, term - 1);
}

/* Fails once there are more names or stacks than memory is kept for. */
BB_MUST_CHECK bool bb_glossary_check(const struct bb_glossary *glossary, struct bb_error *err);

/* An operator's inputs, from two JSON lists, of which the second may be NULL. 0 if `shapes` is. */
uint32_t bb_glossary_details(struct bb_glossary *glossary, const char *shapes, const char *types);

/* bb_stack_from_python(), remembered. */
uint32_t bb_glossary_python_stack(struct bb_glossary *glossary, const char *text);

/* The catalog's scope for a layer, range or operator inside `parent`. */
uint32_t bb_glossary_scope(struct bb_glossary *glossary, uint32_t parent, uint32_t term,
                           uint32_t details);

/* The N of "ProfilerStep#N". */
int64_t bb_step_number(const char *name);
