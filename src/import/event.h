/* What every foreign format is turned into: small records, which can be sorted on disk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of events that start together, those of an earlier kind are played first. */
enum bb_event_kind {
    BB_EVENT_SPAN, /* A frame, layer, range, operator or wait on a thread. */
    BB_EVENT_CALL, /* Of the GPU's API. */
    BB_EVENT_WORK,
    BB_EVENT_LINK,
    BB_EVENT_MEMORY,
};

/* A call and a piece of work that both lack a correlation id must not be joined. */
#define BB_CALL_WITHOUT_ID UINT32_MAX
#define BB_WORK_WITHOUT_ID (UINT32_MAX - 1)

#define BB_NO_NUMBER (-1)

/* Readers cut any count of bytes or elements down to this. */
#define BB_LARGEST_SIZE (INT64_C(1) << 48)

struct bb_event {
    int64_t start, end; /* From any origin that the whole trace shares. */
    uint32_t order;     /* In the file. Set by the spool. */
    uint32_t place;     /* The index of its thread or, for work and links, of its stream. */
    uint32_t term;
    uint32_t correlation;
    union {
        struct {
            uint32_t details; /* From bb_glossary_details(), or 0. */
            uint32_t stack;   /* The callers, if the event lists them itself. */
            int64_t number;   /* A step's, or an operator's in autograd's sequence. */
            double flops;
        } span; /* And a call. */
        struct {
            int64_t bytes;
            uint32_t geometry;
        } work;
        struct {
            uint32_t kind, event;
        } link;
        struct {
            int64_t allocated, reserved; /* The second may be BB_NO_NUMBER. */
            int32_t device;              /* Its number, or BB_NO_NUMBER for the host. */
            bool is_change;              /* `allocated` is to be added to the last total. */
        } memory;
    };
    enum bb_event_kind kind;
};
