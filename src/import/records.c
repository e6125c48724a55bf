#include "import/records.h"

#include "base/text.h"
#include "import/sweep.h"

#include <inttypes.h>
#include <stdio.h>
#include <yajl/yajl_parse.h>

#define DEEPEST_NESTING 64

/* Of any one value. yajl reads an unfinished one again from its start for each new piece. */
#define LONGEST_TOKEN (8 << 20)

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { NO_FIELD = -1, EXTRA_FIELD = -2, SLOT_COUNT = 512 };

/* An open object or list of a known section. */
struct level {
    uint8_t section;
    bool is_list, is_record;
    uint64_t present_before;
    size_t text_before;
};

struct reader {
    const struct bb_record_format *format;
    void *context;
    struct bb_error *err;
    struct slot {
        const char *key;
        uint8_t length, section, field;
    } slots[SLOT_COUNT];

    struct level levels[DEEPEST_NESTING];
    int depth;
    int inner_depth; /* Inside a value of no section, which is copied if `field` is wanted. */
    int field;       /* Whose value comes next. */
    size_t extra_key;
    bool has_moved, has_ended;
    struct bb_record record;
};

static size_t slot_of(size_t section, const unsigned char *key, size_t length)
{
    return (section * 97 + length * 29 + (size_t)key[0] * 7 + key[length - 1]) % SLOT_COUNT;
}

static void index_fields(struct reader *reader)
{
    for (size_t i = 0; i < reader->format->field_count; i++) {
        const struct bb_field *field = &reader->format->fields[i];
        size_t length = strlen(field->key);
        size_t at = slot_of(field->section, (const unsigned char *)field->key, length);
        while (reader->slots[at].key)
            at = (at + 1) % SLOT_COUNT;
        reader->slots[at] = (struct slot){ field->key, length, field->section, i };
    }
}

static int find_field(const struct reader *reader, unsigned section, const unsigned char *key,
                      size_t length)
{
    if (length == 0)
        return NO_FIELD;
    for (size_t at = slot_of(section, key, length); reader->slots[at].key;
         at = (at + 1) % SLOT_COUNT) {
        const struct slot *slot = &reader->slots[at];
        if (slot->length == length && slot->section == section &&
            memcmp(slot->key, key, length) == 0)
            return slot->field;
    }
    return NO_FIELD;
}

/* Appends the bytes, and then `last`. */
static bool append(struct reader *reader, const void *bytes, size_t size, char last)
{
    struct bb_record *record = &reader->record;
    if (size >= BB_LONGEST_RECORD - record->size)
        return bb_fail(reader->err, 0, "an event's name and arguments may take %d MiB at most",
                       BB_LONGEST_RECORD >> 20);
    *(char *)mempcpy(record->text + record->size, bytes, size) = last;
    record->size += size + 1;
    return true;
}

static bool append_quoted(struct reader *reader, const unsigned char *text, size_t size, char last)
{
    size_t plain = 0;
    bool fits = append(reader, "", 0, '"');
    for (size_t at = 0; fits && at < size; at++) {
        if (text[at] >= ' ' && text[at] != '"' && text[at] != '\\')
            continue;
        char code[8];
        snprintf(code, sizeof code, "u%04x", text[at]);
        fits = append(reader, text + plain, at - plain, '\\') && append(reader, code, 4, code[4]);
        plain = at + 1;
    }
    return fits && append(reader, text + plain, size - plain, '"') && append(reader, "", 0, last);
}

static void begin_value(struct reader *reader)
{
    reader->record.offsets[reader->field] = (uint32_t)reader->record.size;
    reader->record.present &= ~(UINT64_C(1) << reader->field);
}

static void end_value(struct reader *reader)
{
    reader->record.present |= UINT64_C(1) << reader->field;
}

static bool is_in_list(const struct reader *reader)
{
    return reader->levels[reader->depth - 1].is_list;
}

static bool refuse_item(const struct reader *reader)
{
    return bb_fail(reader->err, 0, "expected an object, as in a PyTorch profiler trace");
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
    struct reader *reader = context;
    const struct bb_record_format *format = reader->format;
    reader->has_moved = true;
    if (reader->inner_depth)
        return reader->field < 0 || append_quoted(reader, key, length, ':');
    unsigned section = reader->levels[reader->depth - 1].section;
    reader->field = find_field(reader, section, key, length);
    if (reader->field != NO_FIELD || section != format->extra_section ||
        !memchr(key, format->extra_mark[0], length) ||
        !memmem(key, length, format->extra_mark, strlen(format->extra_mark)))
        return true;
    reader->field = EXTRA_FIELD;
    reader->extra_key = reader->record.size;
    return append(reader, key, strnlen((const char *)key, length), '\0');
}

static int on_scalar(struct reader *reader, const void *text, size_t size)
{
    reader->has_moved = true;
    if (reader->inner_depth)
        return reader->field < 0 || append(reader, text, size, ',');
    if (is_in_list(reader))
        return refuse_item(reader);
    if (reader->field < 0)
        return true;
    begin_value(reader);
    end_value(reader);
    return append(reader, text, size, '\0');
}

static int on_number(void *context, const char *text, size_t size)
{
    struct reader *reader = context;
    if (reader->field != EXTRA_FIELD || reader->inner_depth)
        return on_scalar(reader, text, size);
    bb_vec_push(&reader->record.extras, (uint32_t)reader->extra_key);
    return append(reader, text, size, '\0');
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    struct reader *reader = context;
    return reader->inner_depth && reader->field >= 0 ? append_quoted(reader, text, size, ',')
                                                     : on_scalar(reader, text, size);
}

static int on_boolean(void *context, int value)
{
    return on_scalar(context, value ? "true" : "false", value ? 4 : 5);
}

static int on_null(void *context)
{
    struct reader *reader = context;
    if (!reader->inner_depth)
        reader->field = NO_FIELD;
    return on_scalar(reader, "null", 4);
}

static int on_open(struct reader *reader, bool is_list)
{
    reader->has_moved = true;
    if (reader->depth + reader->inner_depth == DEEPEST_NESTING)
        return bb_fail(reader->err, 0, "JSON may nest %d deep at most", DEEPEST_NESTING);
    struct level level = { .is_list = is_list,
                           .present_before = reader->record.present,
                           .text_before = reader->record.size };
    if (reader->depth == 0) {
        level.section = is_list ? reader->format->bare_section : BB_TOP_SECTION;
    } else if (!reader->inner_depth && is_in_list(reader)) {
        if (is_list)
            return refuse_item(reader);
        level.section = reader->levels[reader->depth - 1].section;
        level.is_record = true;
        reader->record.extras.count = 0;
    } else if (!reader->inner_depth && reader->field >= 0) {
        level.section = reader->format->fields[reader->field].opens;
        begin_value(reader);
    }
    if (!level.section) {
        reader->inner_depth++;
        return reader->field < 0 || append(reader, "", 0, is_list ? '[' : '{');
    }
    reader->levels[reader->depth++] = level;
    reader->field = NO_FIELD;
    return true;
}

static int close_inner(struct reader *reader, char bracket)
{
    struct bb_record *record = &reader->record;
    reader->inner_depth--;
    if (reader->field < 0)
        return true;
    record->size -= record->text[record->size - 1] == ',';
    if (!reader->inner_depth)
        end_value(reader);
    return append(reader, &bracket, 1, reader->inner_depth ? ',' : '\0');
}

static int on_close(struct reader *reader, char bracket)
{
    if (reader->inner_depth)
        return close_inner(reader, bracket);
    const struct level *level = &reader->levels[--reader->depth];
    reader->field = NO_FIELD;
    reader->has_ended = reader->depth == 0;
    if (!level->is_record)
        return true;
    bool is_taken =
        reader->format->take(reader->context, level->section, &reader->record, reader->err);
    reader->record.present &= level->present_before;
    reader->record.size = level->text_before;
    reader->record.extras.count = 0;
    return is_taken;
}

static int on_open_object(void *context)
{
    return on_open(context, false);
}

static int on_close_object(void *context)
{
    return on_close(context, '}');
}

static int on_open_list(void *context)
{
    return on_open(context, true);
}

static int on_close_list(void *context)
{
    return on_close(context, ']');
}

static size_t mark_size(const struct bb_input *input)
{
    bool has_mark = input->offset == 0 && bb_starts_with(input->piece, BYTE_ORDER_MARK);
    return has_mark ? strlen(BYTE_ORDER_MARK) : 0;
}

bool bb_records_recognize(const struct bb_input *input)
{
    const char *text = input->piece + mark_size(input);
    text += strspn(text, " \t\r\n");
    return *text == '{' || *text == '[';
}

/* Puts the file and the position `at` in the current piece before the message in `err`. */
static bool locate(const struct bb_input *input, int64_t lines, size_t at, struct bb_error *err)
{
    struct bb_error what = *err;
    at = BB_MIN(at, input->size);
    return bb_fail(err, 0, "%s: line %" PRId64 ", byte %" PRId64 "%s: %s", input->path,
                   lines + bb_count_lines(input->piece, at) + 1, input->offset + (int64_t)at,
                   input->is_gzipped ? " once unzipped" : "", what.message);
}

static void describe_syntax_error(yajl_handle parser, struct bb_error *err)
{
    unsigned char *message = yajl_get_error(parser, false, NULL, 0);
    const char *text = bb_allocated(message), *colon = strstr(text, ": ");
    text = colon ? colon + 2 : text;
    bb_fail(err, 0, "not valid JSON (%.*s)", (int)strcspn(text, ".\n"), text);
    yajl_free_error(parser, message);
}

static bool parse(struct reader *reader, yajl_handle parser, struct bb_input *input)
{
    int64_t lines = 0;
    for (size_t stalled = 0; input->size > 0;) {
        size_t skipped = mark_size(input);
        bb_blank_non_numbers(input->piece, input->size);
        reader->has_moved = false;
        yajl_status status =
            yajl_parse(parser, (unsigned char *)input->piece + skipped, input->size - skipped);
        if (status == yajl_status_error)
            describe_syntax_error(parser, reader->err);
        if (status != yajl_status_ok)
            return locate(input, lines, skipped + yajl_get_bytes_consumed(parser), reader->err);
        stalled = reader->has_moved ? 0 : stalled + input->size;
        if (stalled >= LONGEST_TOKEN) {
            bb_fail(reader->err, 0, "one value may take %d MiB at most", LONGEST_TOKEN >> 20);
            return locate(input, lines, 0, reader->err);
        }
        lines += bb_count_lines(input->piece, input->size);
        if (!bb_input_next(input, reader->err))
            return false;
    }
    input->is_cut_short = !reader->has_ended;
    return reader->format->take(reader->context, BB_TOP_SECTION, &reader->record, reader->err) ||
           locate(input, lines, 0, reader->err);
}

bool bb_records_read(struct bb_input *input, const struct bb_record_format *format, void *context,
                     struct bb_error *err)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_open_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close_object,
        .yajl_start_array = on_open_list,
        .yajl_end_array = on_close_list,
    };
    BB_AUTO_FREE struct reader *reader = bb_alloc(1, sizeof *reader);
    reader->format = format;
    reader->context = context;
    reader->err = err;
    index_fields(reader);
    yajl_handle parser = bb_allocated(yajl_alloc(&callbacks, NULL, reader));
    /* The writer mends what is not UTF-8. */
    yajl_config(parser, yajl_dont_validate_strings, 1);
    bool is_read = parse(reader, parser, input);
    yajl_free(parser);
    bb_vec_free(&reader->record.extras);
    return is_read;
}
