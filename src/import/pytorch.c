/* The PyTorch profiler's traces, which its library Kineto writes in Chrome's JSON format. */
#include "base/hash.h"
#include "base/text.h"
#include "import/decimal.h"
#include "import/formats.h"
#include "import/products.h"
#include "import/pytorch_fields.h"

#include <inttypes.h>

/* A file is one process, whatever pid its threads claim: Python's own may have 0. */
#define PROCESS 0

/* A larger value is as missing as an `inf`, which a sum of them would be. */
#define LARGEST_COUNTER 1e30

struct reader {
    struct bb_trace *trace;
    const struct bb_record *record;
    struct bb_error *err;
    bb_wide origin; /* The first timestamp, so that the others fit in 64 bits at any magnitude. */
    bool has_origin;
    uint64_t negative_durations, unknown_events;
    char unknown_category[BB_TRACE_NAME_SIZE];
};

static const char *text_of(const struct reader *reader, enum field field)
{
    return bb_record_text(reader->record, (int)field);
}

static int64_t number_of(const struct reader *reader, enum field field, int64_t otherwise)
{
    const char *text = text_of(reader, field);
    bb_wide number;
    return text && bb_decimal_parse(text, 0, &number) && number == (int64_t)number ? (int64_t)number
                                                                                   : otherwise;
}

static int64_t size_of(const struct reader *reader, enum field field)
{
    int64_t size = number_of(reader, field, 0);
    return BB_CLAMP(size, 0, BB_LARGEST_SIZE);
}

/* A pid or tid: a number, one in quotes or after a word as in "stream 7", or any name. */
static int64_t id_of(const struct reader *reader, enum field field)
{
    const char *text = text_of(reader, field);
    if (!text)
        return 0;
    const char *digits = text + strcspn(text, "-0123456789");
    return *digits ? strtoll(digits, NULL, 10) : (int64_t)(bb_hash_text(0, text) % INT32_MAX);
}

static bool parse_time(struct reader *reader, enum field field, bb_wide *out)
{
    const char *text = text_of(reader, field);
    if (!text) {
        *out = 0;
        return field == DURATION || bb_fail(reader->err, 0, "this event has no \"ts\"");
    }
    return bb_decimal_parse(text, 3, out) ||
           bb_fail(reader->err, 0, "this event's \"%s\" is %.40s, which is no time in microseconds",
                   fields[field].key, text);
}

static bool read_times(struct reader *reader, struct bb_event *event)
{
    bb_wide start, duration;
    if (!parse_time(reader, START, &start) || !parse_time(reader, DURATION, &duration))
        return false;
    if (!reader->has_origin)
        reader->origin = start;
    reader->has_origin = true;
    start -= reader->origin;
    if (start < -BB_LONGEST_TRACE || start > BB_LONGEST_TRACE || duration > BB_LONGEST_TRACE)
        return bb_trace_refuse_time(reader->err);
    reader->negative_durations += duration < 0;
    event->start = (int64_t)start;
    event->end = (int64_t)(start + BB_MAX(duration, 0));
    return true;
}

static struct bb_trace_thread *thread_of(const struct reader *reader)
{
    return bb_trace_thread(reader->trace, PROCESS, id_of(reader, PID), id_of(reader, TID));
}

static uint32_t stream_of(const struct reader *reader, enum field field)
{
    int64_t device = number_of(reader, DEVICE, -1), number = number_of(reader, field, -1);
    const struct bb_trace_stream *stream =
        bb_trace_stream(reader->trace, PROCESS, device < 0 ? id_of(reader, PID) : device,
                        number < 0 ? id_of(reader, TID) : number);
    return bb_map_index(&reader->trace->streams, stream);
}

static bool add(const struct reader *reader, const struct bb_event *event)
{
    return bb_trace_add(reader->trace, event, reader->err);
}

static bool read_span(struct reader *reader, enum bb_term_kind kind, struct bb_event *event)
{
    struct bb_glossary *glossary = reader->trace->glossary;
    const char *name = text_of(reader, NAME), *stack = text_of(reader, CALL_STACK);
    const char *shapes = text_of(reader, text_of(reader, SHAPES) ? SHAPES : SHAPES_OLD);
    event->span.number = number_of(reader, SEQUENCE, BB_NO_NUMBER);
    if (kind == BB_TERM_OPERATOR_OR_RANGE && event->span.number >= 0)
        kind = BB_TERM_OPERATOR;
    event->kind = kind == BB_TERM_CALL ? BB_EVENT_CALL : BB_EVENT_SPAN;
    event->place = bb_map_index(&reader->trace->threads, thread_of(reader));
    event->term = bb_glossary_find(glossary, kind, name);
    event->correlation = (uint32_t)number_of(reader, CORRELATION, BB_CALL_WITHOUT_ID);
    event->span.details = bb_glossary_details(glossary, shapes, text_of(reader, TYPES));
    event->span.flops = text_of(reader, FLOPS) ? (double)number_of(reader, FLOPS, 0)
                                               : bb_product_flops(name, shapes);
    /* A step's stack is only that of the profiler, which began it. */
    if (bb_glossary_at(glossary, event->term)->is_step)
        event->span.number = bb_step_number(name);
    else if (stack)
        event->span.stack = bb_glossary_python_stack(glossary, stack);
    return add(reader, event);
}

static void parse_extent(const char *text, uint32_t extent[3])
{
    for (int axis = 0; axis < 3; axis++) {
        text += strcspn(text, "0123456789");
        extent[axis] = *text ? (uint32_t)strtoul(text, (char **)&text, 10) : 1;
    }
}

static uint32_t geometry_of(const struct reader *reader)
{
    const char *grid = text_of(reader, GRID), *block = text_of(reader, BLOCK);
    if (!grid || !block)
        return 0;
    struct bb_geometry geometry = { .shared_bytes = (uint32_t)size_of(reader, SHARED),
                                    .registers = (uint32_t)size_of(reader, REGISTERS) };
    parse_extent(grid, geometry.grid);
    parse_extent(block, geometry.block);
    return bb_catalog_geometry(reader->trace->glossary->catalog, &geometry);
}

/* The larger of a collective's input and output, as NCCL's own benchmarks count. */
static int64_t message_size(const struct reader *reader)
{
    static const struct {
        const char *prefix;
        int size;
    } types[] = { { "Float8", 1 },        { "Float", 4 }, { "BFloat16", 2 }, { "Half", 2 },
                  { "Double", 8 },        { "Long", 8 },  { "Int", 4 },      { "Short", 2 },
                  { "Byte", 1 },          { "Char", 1 },  { "Bool", 1 },     { "ComplexFloat", 8 },
                  { "ComplexDouble", 16 } };
    const char *type = text_of(reader, ELEMENT_TYPE);
    int64_t in = size_of(reader, ELEMENTS_IN), out = size_of(reader, ELEMENTS_OUT);
    for (size_t i = 0; type && i < BB_COUNT(types); i++)
        if (bb_starts_with(type, types[i].prefix))
            return BB_MAX(in, out) * types[i].size;
    return 0;
}

static bool read_work(struct reader *reader, enum bb_term_kind kind, struct bb_event *event)
{
    event->kind = BB_EVENT_WORK;
    event->place = stream_of(reader, STREAM);
    event->term = bb_glossary_find(reader->trace->glossary, kind, text_of(reader, NAME));
    event->correlation = (uint32_t)number_of(reader, CORRELATION, BB_WORK_WITHOUT_ID);
    event->work.bytes = kind == BB_TERM_KERNEL ? message_size(reader) : size_of(reader, BYTES);
    event->work.geometry = kind == BB_TERM_KERNEL ? geometry_of(reader) : 0;
    return add(reader, event);
}

static bool add_link(struct reader *reader, struct bb_event *event, enum bb_link_kind kind,
                     enum field call, enum field stream)
{
    event->kind = BB_EVENT_LINK;
    event->place = stream_of(reader, stream);
    event->correlation = (uint32_t)number_of(reader, call, BB_WORK_WITHOUT_ID);
    event->link.kind = kind;
    event->link.event = (uint32_t)number_of(reader, AWAITED_EVENT, 0);
    return add(reader, event);
}

static bool read_sync(struct reader *reader, enum bb_term_kind unused, struct bb_event *event)
{
    (void)unused;
    const char *name = text_of(reader, NAME) ? text_of(reader, NAME) : "";
    if (strcmp(name, "Stream Sync") == 0)
        return add_link(reader, event, BB_LINK_STREAM_SYNC, CORRELATION, STREAM);
    /* Without the call that recorded the event, the times tell more than a link would. */
    if (number_of(reader, AWAITED_RECORD, -1) < 0 || number_of(reader, AWAITED_STREAM, -1) < 0)
        return true;
    bool stream_waits = strcmp(name, "Stream Wait Event") == 0;
    return add_link(reader, event, BB_LINK_RECORD, AWAITED_RECORD, AWAITED_STREAM) &&
           add_link(reader, event, stream_waits ? BB_LINK_STREAM_WAIT : BB_LINK_EVENT_SYNC,
                    CORRELATION, STREAM);
}

static bool read_counters(struct reader *reader, enum bb_term_kind kind, struct bb_event *event)
{
    struct bb_glossary *glossary = reader->trace->glossary;
    const char *name = text_of(reader, NAME);
    uint32_t term =
        bb_glossary_find(glossary, kind, name && strcmp(name, "__missing__") != 0 ? name : NULL);
    bb_each(offset, &reader->record->extras) {
        const char *key = reader->record->text + *offset;
        struct bb_trace_counter counter = {
            .time = event->start,
            .correlation = (uint32_t)number_of(reader, CORRELATION, BB_WORK_WITHOUT_ID),
            .metric = bb_catalog_metric(glossary->catalog, key, NULL, "cupti"),
            .operation = bb_glossary_at(glossary, term)->operation,
            .value = strtod(key + strlen(key) + 1, NULL),
        };
        if (fabs(counter.value) <= LARGEST_COUNTER)
            bb_vec_push(&reader->trace->counters, counter);
    }
    return bb_trace_check(reader->trace, reader->err);
}

static const struct category {
    const char *name;
    /* NULL for the profiler's own bookkeeping, and for what repeats another event. */
    bool (*read)(struct reader *reader, enum bb_term_kind kind, struct bb_event *event);
    enum bb_term_kind kind;
} categories[] = {
    { "python_function", read_span, BB_TERM_FRAME },
    { "cpu_op", read_span, BB_TERM_OPERATOR },
    { "cuda_runtime", read_span, BB_TERM_CALL },
    { "kernel", read_work, BB_TERM_KERNEL },
    { "user_annotation", read_span, BB_TERM_RANGE },
    { "cuda_driver", read_span, BB_TERM_CALL },
    { "gpu_memcpy", read_work, BB_TERM_COPY },
    { "gpu_memset", read_work, BB_TERM_FILL },
    { "cuda_sync", read_sync, BB_TERM_CALL },
    { "cuda_profiler_range", read_counters, BB_TERM_KERNEL },
    { "operator", read_span, BB_TERM_OPERATOR_OR_RANGE },
    { "runtime", read_span, BB_TERM_CALL },
    { "memcpy", read_work, BB_TERM_COPY },
    { "memset", read_work, BB_TERM_FILL },
    { .name = "gpu_user_annotation" },
    { .name = "trace" },
    { .name = "overhead" },
};

static bool leave_out(struct reader *reader, const char *category)
{
    if (reader->unknown_events++ == 0)
        bb_trace_set_name(reader->unknown_category, category);
    return true;
}

static bool read_complete_event(struct reader *reader)
{
    const char *name = text_of(reader, CATEGORY), *pid = text_of(reader, PID);
    /* torch.autograd.profiler, without Kineto, names no categories. */
    if (!name)
        name = pid && strcmp(pid, "CPU functions") == 0 ? "operator" : "none";
    for (const struct category *row = categories; row < categories + BB_COUNT(categories); row++) {
        if ((name[0] | ' ') != row->name[0] || strcasecmp(name, row->name) != 0)
            continue;
        struct bb_event event = { 0 };
        return !row->read || (read_times(reader, &event) && row->read(reader, row->kind, &event));
    }
    return leave_out(reader, name);
}

static bool read_memory(struct reader *reader)
{
    struct bb_event event = { .kind = BB_EVENT_MEMORY };
    bool is_host = number_of(reader, MEMORY_TYPE, 0) == 0;
    int64_t change = number_of(reader, MEMORY_CHANGE, 0);
    event.memory.device = is_host ? BB_NO_NUMBER : (int32_t)size_of(reader, MEMORY_DEVICE);
    event.memory.is_change = !text_of(reader, MEMORY_ALLOCATED);
    event.memory.allocated = event.memory.is_change
                                 ? BB_CLAMP(change, -BB_LARGEST_SIZE, BB_LARGEST_SIZE)
                                 : size_of(reader, MEMORY_ALLOCATED);
    event.memory.reserved =
        text_of(reader, MEMORY_RESERVED) ? size_of(reader, MEMORY_RESERVED) : BB_NO_NUMBER;
    return read_times(reader, &event) && add(reader, &event);
}

/* A thread's is given as "thread 4515 (python3)". */
static void read_name(struct reader *reader, const char *what, const char *name)
{
    const char *bracket = strchr(name, '(');
    if (strcmp(what, "thread_name") == 0 && bracket && bb_starts_with(name, "thread ")) {
        BB_AUTO_FREE char *inner = bb_format("%.*s", (int)strlen(bracket) - 2, bracket + 1);
        bb_trace_set_name(thread_of(reader)->name, inner);
    } else if (strcmp(what, "process_name") == 0) {
        bb_trace_set_name(bb_trace_process(reader->trace, PROCESS)->name, name);
    }
}

static bool read_event(struct reader *reader)
{
    const char *phase = text_of(reader, PHASE), *name = text_of(reader, NAME);
    switch (phase ? phase[0] : 0) {
    case 'X':
        return read_complete_event(reader);
    case 'i':
    case 'I':
        return !name || strcmp(name, "[memory]") != 0 || read_memory(reader);
    case 'M':
        if (name && text_of(reader, GIVEN_NAME))
            read_name(reader, name, text_of(reader, GIVEN_NAME));
        return bb_trace_check(reader->trace, reader->err);
    case 'B':
        return leave_out(reader, "begin and end");
    default:
        return true;
    }
}

static void read_gpu(struct reader *reader)
{
    struct bb_trace_device *device =
        bb_trace_device(reader->trace, (uint32_t)number_of(reader, GPU_NUMBER, 0));
    bb_trace_set_name(device->name, text_of(reader, GPU_NAME));
    bool is_amd = size_of(reader, WARP_SIZE) == 64 || bb_starts_with(device->name, "AMD");
    device->row = (struct bb_device){
        .capability = is_amd ? 0 : 10 * size_of(reader, MAJOR) + size_of(reader, MINOR),
        .multiprocessors = size_of(reader, MULTIPROCESSORS),
        .max_threads = size_of(reader, MAX_THREADS),
        .max_registers = size_of(reader, MAX_REGISTERS),
        .max_shared_bytes =
            size_of(reader, text_of(reader, MAX_SHARED) ? MAX_SHARED : MAX_SHARED_ROCM),
    };
}

static void read_top(struct reader *reader)
{
    struct bb_trace *trace = reader->trace;
    bb_wide origin = reader->origin + number_of(reader, BASE_TIME, 0);
    int64_t rank = number_of(reader, RANK, -1);
    trace->origin = origin == (int64_t)origin ? (int64_t)origin : BB_UNKNOWN;
    trace->rank = rank >= 0 && rank <= INT32_MAX ? rank : BB_UNKNOWN;
    int64_t size = number_of(reader, WORLD_SIZE, 0);
    trace->world_size = BB_CLAMP(size, 0, INT32_MAX);
    bb_trace_set_name(trace->host, text_of(reader, HOST));
}

static bool take(void *context, int section, const struct bb_record *record, struct bb_error *err)
{
    struct reader *reader = context;
    reader->record = record;
    reader->err = err;
    if (section == GPU)
        read_gpu(reader);
    else if (section == TOP)
        read_top(reader);
    return section == EVENT ? read_event(reader) : bb_trace_check(reader->trace, err);
}

static void leave_notes(const struct reader *reader)
{
    const struct bb_trace *trace = reader->trace;
    struct bb_writer *writer = bb_trace_writer(trace);
    if (reader->unknown_events)
        bb_writer_note(writer,
                       "Events of unknown kinds, such as \"%s\", were left out: %" PRIu64 ".",
                       reader->unknown_category, reader->unknown_events);
    if (reader->negative_durations)
        bb_writer_note(writer, "Events of negative length were given none: %" PRIu64 ".",
                       reader->negative_durations);
    if (!trace->has_stacks && !trace->is_cut_short)
        bb_writer_note(writer, "The trace has no Python stacks, so operators and annotations stand "
                               "for lines. Record it with with_stack=True.");
}

bool bb_pytorch_read(struct bb_input *input, struct bb_trace *trace, struct bb_error *err)
{
    static const struct bb_record_format format = {
        .fields = fields,
        .field_count = FIELD_COUNT,
        .bare_section = EVENT,
        /* As in every counter's name, such as smsp__inst_executed.sum. */
        .extra_section = ARGUMENTS,
        .extra_mark = "__",
        .take = take,
    };
    struct reader reader = { .trace = trace };
    bb_trace_process(trace, PROCESS)->is_python = true;
    if (!bb_records_read(input, &format, &reader, err))
        return false;
    trace->is_cut_short = input->is_cut_short;
    if (trace->event_count)
        leave_notes(&reader);
    return true;
}
