/* Streams a JSON document as flat records: each object in a known list, with its known fields. */
#pragma once

#include "base/vec.h"
#include "import/input.h"

/* Fields are numbered from 0, and sections from 1. */
#define BB_MOST_FIELDS 64
#define BB_TOP_SECTION 1

#define BB_LONGEST_RECORD (1 << 20)

/* A key that is wanted in the objects of one section. */
struct bb_field {
    const char *key;
    uint8_t section;
    /* If set, the value's own section. An object's fields join the record around it, and each
     * object of a list is a record. */
    uint8_t opens;
};

/* Values are text: a string's content, a number as it was written, or a list as compact JSON. */
struct bb_record {
    uint64_t present; /* A bit for each field. A null is absent. */
    uint32_t offsets[BB_MOST_FIELDS];
    BB_VEC(uint32_t) extras; /* The offsets of keys, each of which is followed by its number. */
    size_t size;
    char text[BB_LONGEST_RECORD];
};

/* The value, or NULL. */
static inline const char *bb_record_text(const struct bb_record *record, int field)
{
    return record->present >> field & 1 ? record->text + record->offsets[field] : NULL;
}

struct bb_record_format {
    const struct bb_field *fields;
    size_t field_count;
    uint8_t bare_section; /* Of the objects in a document that is just a list. */

    /* In this section, numbers under any other key that holds `extra_mark` are kept too. */
    uint8_t extra_section;
    const char *extra_mark;

    /* Takes each record, and last the top section's. To stop, it says in `err` what is wrong, but
     * not where, and returns false. */
    bool (*take)(void *context, int section, const struct bb_record *record, struct bb_error *err);
};

/* Whether the input's first piece can begin a JSON object or list. */
bool bb_records_recognize(const struct bb_input *input);

/* Reads the input from its first piece on. If it ends early, that is no failure: the unfinished
 * record is dropped, and input->is_cut_short set. An error names the file, line and byte. */
BB_MUST_CHECK bool bb_records_read(struct bb_input *input, const struct bb_record_format *format,
                                   void *context, struct bb_error *err);
