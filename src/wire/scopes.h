/* The tree of layers, operators and regions that a process has been in, with a count and a time for
 * each. It lies in shared memory, where the recorder reads it a few times a second: a record for
 * every operator would cost both sides several times as much, and a crash loses nothing here.
 *
 * Nodes are only ever appended, each after all that it refers to. Node 0 stands for none. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    BB_NODE_COUNT = 1 << 17,
    BB_NODE_TEXT_BYTES = 4 << 20, /* Of all nodes together. */
    BB_NODE_LONGEST_TEXT = 2048,  /* With its NUL. */
};

enum bb_node_kind {
    /* What a thread can be in. The parent is what it was in before. */
    BB_NODE_OPERATOR,
    BB_NODE_RANGE,
    BB_NODE_FORWARD,  /* A call of the layer `subject`. */
    BB_NODE_BACKWARD, /* The gradients of what ran in the forward node `subject`, if that is set. */
    /* What a model is made of. The parent is a layer. */
    BB_NODE_LAYER,   /* The text is its own name, and that of `subject` its type. */
    BB_NODE_TYPE,    /* Only a text. */
    BB_NODE_DETAILS, /* The text is a JSON object, which replaces any earlier one. */
    BB_NODE_KIND_COUNT,
};

struct bb_node {
    uint32_t parent, subject;
    uint32_t text;   /* Its offset. */
    uint16_t weight; /* For how many steps each call stands; see agent/model/thinning.h. */
    uint16_t kind;   /* enum bb_node_kind */
    /* Of all threads together. The time leaves out that of the node's children. */
    _Atomic uint64_t calls, own_ns;
};

struct bb_node_table {
    struct bb_node nodes[BB_NODE_COUNT];
    char text[BB_NODE_TEXT_BYTES];
};

/* How much of the table is in use. Each grows only once what it covers has been written. */
struct bb_node_cursors {
    _Atomic uint32_t last, text_size;
};

/* Where in a model a thread stands. */
struct bb_wire_position {
    uint32_t node;
    uint32_t is_backward;
    /* Names a node of the autograd graph: the one that was made last or, in the backward pass, the
     * one that is running. One thread's are consecutive. 0 if there is none. */
    uint64_t graph_node;
};
