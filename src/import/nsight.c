/* The events in what `nsys export --type sqlite` writes. */
#include "base/text.h"
#include "import/formats.h"
#include "import/frames.h"
#include "import/nsight_system.h"
#include "import/products.h"

/* The columns that each table of its kind begins with. */
#define SPAN_COLUMNS "start! end! globalTid "
#define WORK_COLUMNS "start! end! globalPid deviceId streamId correlationId "
enum { START, END, OWNER, SPAN_REST, DEVICE = SPAN_REST, STREAM, CORRELATION, WORK_REST };

/* A term by its kind and string id. */
struct known {
    uint64_t key;
    uint32_t id;
};

struct chain {
    uint64_t key;
    struct bb_listed_stack stack;
};

struct reader {
    struct bb_trace *trace;
    sqlite3_stmt *string_by_id;
    struct bb_map terms, chains;
    enum bb_term_kind kind; /* Of the table that is being read. */
    uint64_t chain_offset;  /* From a call's chain id to the table's. */
    bool has_records;
};

/* It holds until the next call. */
static const char *string_at(const struct reader *reader, sqlite3_stmt *row, int column)
{
    sqlite3_stmt *query = reader->string_by_id;
    if (!query || !bb_row_has(row, column))
        return NULL;
    sqlite3_reset(query);
    sqlite3_bind_int64(query, 1, sqlite3_column_int64(row, column));
    return sqlite3_step(query) == SQLITE_ROW ? bb_row_text(query, 0) : NULL;
}

static uint32_t term_at(struct reader *reader, sqlite3_stmt *row, int column)
{
    uint64_t key = (uint64_t)bb_row_number(row, column, -1) << 8 | reader->kind;
    struct known *known = bb_map_put(&reader->terms, &key, NULL);
    if (!known->id)
        known->id =
            bb_glossary_find(reader->trace->glossary, reader->kind, string_at(reader, row, column));
    return known->id;
}

static uint32_t count_at(sqlite3_stmt *row, int column)
{
    return (uint32_t)sqlite3_column_int64(row, column);
}

static int64_t process_at(const struct reader *reader, sqlite3_stmt *row)
{
    int64_t key = sqlite3_column_int64(row, OWNER) >> BB_NSIGHT_ID_BITS;
    bb_trace_process(reader->trace, key)->pid = key & BB_NSIGHT_ID_MASK;
    return key;
}

static uint32_t stream_at(const struct reader *reader, sqlite3_stmt *row)
{
    const struct bb_trace_stream *stream = bb_trace_stream(
        reader->trace, process_at(reader, row), count_at(row, DEVICE), count_at(row, STREAM));
    return bb_map_index(&reader->trace->streams, stream);
}

/* What had not ended when the recording did has no end, and is left out. */
static bool add(const struct reader *reader, sqlite3_stmt *row, struct bb_event *event,
                struct bb_error *err)
{
    if (!bb_row_has(row, START) || !bb_row_has(row, END))
        return bb_trace_check(reader->trace, err);
    int64_t end = sqlite3_column_int64(row, END);
    event->start = sqlite3_column_int64(row, START);
    event->end = BB_MAX(event->start, end);
    return bb_trace_add(reader->trace, event, err);
}

static struct bb_event span_at(const struct reader *reader, sqlite3_stmt *row, uint32_t term)
{
    int64_t process = process_at(reader, row);
    const struct bb_trace_thread *thread =
        bb_trace_thread(reader->trace, process, process, count_at(row, OWNER) & BB_NSIGHT_ID_MASK);
    return (struct bb_event){ .kind = BB_EVENT_SPAN,
                              .place = bb_map_index(&reader->trace->threads, thread),
                              .term = term,
                              .span.number = BB_NO_NUMBER };
}

static bool read_span(void *context, sqlite3_stmt *row, struct bb_error *err)
{
    struct reader *reader = context;
    struct bb_event event = span_at(reader, row, term_at(reader, row, SPAN_REST));
    const struct bb_term *term = bb_glossary_at(reader->trace->glossary, event.term);
    /* The driver's and Python's own threads wait from the start of the process to its end. */
    const struct bb_trace_thread *thread = bb_map_at(&reader->trace->threads, event.place);
    bool says_nothing = term->kind == BB_TERM_WAIT && (!term->is_wait || !thread->spans);
    return says_nothing ? bb_trace_check(reader->trace, err) : add(reader, row, &event, err);
}

static bool read_call(void *context, sqlite3_stmt *row, struct bb_error *err)
{
    enum { NAME = SPAN_REST, CALL_CORRELATION, CHAIN };
    struct reader *reader = context;
    struct bb_event event = span_at(reader, row, term_at(reader, row, NAME));
    uint64_t chain_id = (uint64_t)sqlite3_column_int64(row, CHAIN) + reader->chain_offset;
    const struct chain *chain =
        bb_row_has(row, CHAIN) ? bb_map_find(&reader->chains, &chain_id) : NULL;
    event.kind = BB_EVENT_CALL;
    event.correlation = (uint32_t)bb_row_number(row, CALL_CORRELATION, BB_CALL_WITHOUT_ID);
    event.span.stack = chain ? chain->stack.id : 0;
    return add(reader, row, &event, err);
}

/* Cuts the text before `mark`, and returns what followed that, or NULL. */
static char *cut_at(char *text, const char *mark)
{
    char *found = strstr(text, mark);
    if (found)
        *found = '\0';
    return found ? found + strlen(mark) : NULL;
}

/* PyTorch's read "aten::mm, seq = 7, op_id = 9, sizes = [[2, 3], [3, 4]], input_op_ids = ...". */
static struct bb_event range_at(const struct reader *reader, sqlite3_stmt *row, char *name)
{
    struct bb_glossary *glossary = reader->trace->glossary;
    cut_at(name, ", input_op_ids = ");
    const char *shapes = cut_at(name, ", sizes = ");
    const char *id = cut_at(name, ", op_id = "), *sequence = cut_at(name, ", seq = ");
    enum bb_term_kind kind = sequence       ? BB_TERM_OPERATOR
                             : id || shapes ? BB_TERM_OPERATOR_OR_RANGE
                                            : BB_TERM_RANGE;
    struct bb_event event = span_at(reader, row, bb_glossary_find(glossary, kind, name));
    if (shapes && !shapes[strspn(shapes, "[], 0123456789")])
        event.span.details = bb_glossary_details(glossary, shapes, NULL);
    event.span.flops = bb_product_flops(name, shapes);
    if (bb_glossary_at(glossary, event.term)->is_step)
        event.span.number = bb_step_number(name);
    else if (sequence)
        event.span.number = strtoll(sequence, NULL, 10);
    if (kind != BB_TERM_RANGE)
        bb_trace_process(reader->trace, process_at(reader, row))->is_python = true;
    return event;
}

static bool read_range(void *context, sqlite3_stmt *row, struct bb_error *err)
{
    enum { TEXT = SPAN_REST, TEXT_ID };
    struct reader *reader = context;
    if (!bb_row_has(row, END)) /* A mark, or a name for something. */
        return true;
    const char *text =
        bb_row_has(row, TEXT) ? bb_row_text(row, TEXT) : string_at(reader, row, TEXT_ID);
    BB_AUTO_FREE char *name = bb_strdup(text ? text : "");
    struct bb_event event = range_at(reader, row, name);
    return add(reader, row, &event, err);
}

static struct bb_event work_at(const struct reader *reader, sqlite3_stmt *row, uint32_t term)
{
    return (struct bb_event){ .kind = BB_EVENT_WORK,
                              .place = stream_at(reader, row),
                              .term = term,
                              .correlation = bb_row_number(row, CORRELATION, BB_WORK_WITHOUT_ID) };
}

static bool read_kernel(void *context, sqlite3_stmt *row, struct bb_error *err)
{
    enum { NAME = WORK_REST, SHORT_NAME, GRID, BLOCK = GRID + 3, REGISTERS = BLOCK + 3, SHARED };
    struct reader *reader = context;
    struct bb_event event =
        work_at(reader, row, term_at(reader, row, bb_row_has(row, NAME) ? NAME : SHORT_NAME));
    struct bb_geometry geometry = {
        .registers = count_at(row, REGISTERS),
        .shared_bytes = count_at(row, SHARED) + count_at(row, SHARED + 1),
    };
    for (int axis = 0; axis < 3; axis++) {
        geometry.grid[axis] = count_at(row, GRID + axis);
        geometry.block[axis] = count_at(row, BLOCK + axis);
    }
    if (geometry.grid[0] && geometry.block[0])
        event.work.geometry = bb_catalog_geometry(reader->trace->glossary->catalog, &geometry);
    return add(reader, row, &event, err);
}

static bool read_graph(void *context, sqlite3_stmt *row, struct bb_error *err)
{
    struct reader *reader = context;
    struct bb_glossary *glossary = reader->trace->glossary;
    struct bb_event event =
        work_at(reader, row, bb_glossary_find(glossary, BB_TERM_KERNEL, "[CUDA graph]"));
    bb_writer_note(bb_trace_writer(reader->trace),
                   "Each CUDA graph counts as one kernel. To see inside them, record with "
                   "--cuda-graph-trace=node.");
    return add(reader, row, &event, err);
}

static enum bb_memory_kind memory_at(sqlite3_stmt *row, int column, enum bb_memory_kind otherwise)
{
    static const enum bb_memory_kind kinds[] = { BB_MEMORY_PAGEABLE, BB_MEMORY_PINNED,
                                                 BB_MEMORY_DEVICE,   BB_MEMORY_DEVICE,
                                                 BB_MEMORY_MANAGED,  BB_MEMORY_DEVICE,
                                                 BB_MEMORY_MANAGED };
    uint64_t kind = (uint64_t)bb_row_number(row, column, -1);
    return kind < BB_COUNT(kinds) ? kinds[kind] : otherwise;
}

/* One end of each of CUPTI's directions, from 1 on, is the host's or a device's. */
static enum bb_memory_kind end_of(const char *ends, uint32_t direction)
{
    return direction == 0 || direction > strlen(ends) ? BB_MEMORY_UNKNOWN
           : ends[direction - 1] == 'h'               ? BB_MEMORY_HOST
                                                      : BB_MEMORY_DEVICE;
}

static bool read_copy_or_fill(void *context, sqlite3_stmt *row, struct bb_error *err)
{
    enum { BYTES = WORK_REST, DIRECTION, SOURCE, DESTINATION };
    struct reader *reader = context;
    struct bb_glossary *glossary = reader->trace->glossary;
    uint32_t term;
    if (reader->kind == BB_TERM_COPY) {
        uint32_t direction = count_at(row, DIRECTION);
        term = bb_glossary_find_copy(
            glossary, memory_at(row, SOURCE, end_of("hdhdddddhdhdd", direction)),
            memory_at(row, DESTINATION, end_of("dhdhddddhddhd", direction)));
    } else {
        term = bb_glossary_find(glossary, BB_TERM_FILL, NULL);
    }
    struct bb_event event = work_at(reader, row, term);
    int64_t bytes = sqlite3_column_int64(row, BYTES);
    event.work.bytes = BB_CLAMP(bytes, 0, BB_LARGEST_SIZE);
    return add(reader, row, &event, err);
}

static struct bb_event link_at(const struct reader *reader, sqlite3_stmt *row,
                               enum bb_link_kind kind)
{
    struct bb_event event = work_at(reader, row, 0);
    event.kind = BB_EVENT_LINK;
    event.link.kind = kind;
    event.link.event = count_at(row, WORK_REST);
    return event;
}

/* The row has no time, so its call's follows its own columns. */
static bool read_record(void *context, sqlite3_stmt *row, struct bb_error *err)
{
    struct reader *reader = context;
    struct bb_event event = link_at(reader, row, BB_LINK_RECORD);
    event.start = event.end = sqlite3_column_int64(row, WORK_REST + 1);
    reader->has_records = true;
    return bb_trace_add(reader->trace, &event, err);
}

static bool read_sync(void *context, sqlite3_stmt *row, struct bb_error *err)
{
    enum { EVENT_SYNC = 1, STREAM_WAIT, STREAM_SYNC };
    struct reader *reader = context;
    uint32_t type = count_at(row, WORK_REST + 1);
    /* Without the calls that recorded the events, the times tell more than links would. */
    if (type < (reader->has_records ? EVENT_SYNC : STREAM_SYNC) || type > STREAM_SYNC)
        return true;
    struct bb_event event = link_at(reader, row,
                                    type == EVENT_SYNC    ? BB_LINK_EVENT_SYNC
                                    : type == STREAM_WAIT ? BB_LINK_STREAM_WAIT
                                                          : BB_LINK_STREAM_SYNC);
    return add(reader, row, &event, err);
}

static bool read_chain(void *context, sqlite3_stmt *row, struct bb_error *err)
{
    enum { ID, SYMBOL, MODULE, IS_UNRESOLVED };
    struct reader *reader = context;
    struct bb_catalog *catalog = reader->trace->glossary->catalog;
    struct chain *chain =
        bb_map_put(&reader->chains, &(uint64_t){ sqlite3_column_int64(row, ID) }, NULL);
    const char *text = string_at(reader, row, MODULE);
    BB_AUTO_FREE char *module = bb_strdup(text ? text : "");
    uint32_t frame = bb_frame_from_native(
        catalog, count_at(row, IS_UNRESOLVED) ? NULL : string_at(reader, row, SYMBOL), module);
    if (frame)
        bb_listed_stack_add(catalog, &chain->stack, frame);
    return bb_trace_check(reader->trace, err);
}

/* The exports of 2022 number call chains from 0 in the calls, but from 1 in their own table. */
static bool offset_chains(void *context, sqlite3_stmt *row, struct bb_error *err)
{
    (void)row, (void)err;
    ((struct reader *)context)->chain_offset = 1;
    return true;
}

#define KIND "CUPTI_ACTIVITY_KIND_"

/* Call chains come before calls, records before syncs, and the system's waits last. */
static const struct {
    struct bb_scan scan;
    enum bb_term_kind kind;
} scans[] = {
    { .scan = { "CUDA_CALLCHAINS", "id symbol module unresolved", read_chain,
                "ORDER BY id, stackDepth DESC" } },
    { .scan = { "CUDA_CALLCHAINS", "id", offset_chains,
                "WHERE (SELECT min(callchainId), max(callchainId) + 1 FROM " KIND "RUNTIME)"
                " = (SELECT min(id) - 1, max(id) FROM CUDA_CALLCHAINS) LIMIT 1" } },
    { { KIND "RUNTIME", SPAN_COLUMNS "nameId correlationId callchainId", read_call, NULL },
      BB_TERM_CALL },
    { { KIND "KERNEL",
        WORK_COLUMNS "demangledName shortName gridX gridY gridZ blockX blockY blockZ "
                     "registersPerThread staticSharedMemory dynamicSharedMemory",
        read_kernel, NULL },
      BB_TERM_KERNEL },
    { { KIND "GRAPH_TRACE", WORK_COLUMNS "graphId", read_graph, NULL }, BB_TERM_KERNEL },
    { { KIND "MEMCPY", WORK_COLUMNS "bytes copyKind srcKind dstKind", read_copy_or_fill, NULL },
      BB_TERM_COPY },
    { { KIND "MEMSET", WORK_COLUMNS "bytes", read_copy_or_fill, NULL }, BB_TERM_FILL },
    { .scan = { KIND "CUDA_EVENT",
                "start end globalPid deviceId streamId correlationId eventId r.start", read_record,
                "JOIN " KIND
                "RUNTIME r USING(correlationId) WHERE globalPid >> 24 = globalTid >> 24" } },
    { .scan = { KIND "SYNCHRONIZATION", WORK_COLUMNS "eventId syncType", read_sync, NULL } },
    { .scan = { "NVTX_EVENTS", "start! end globalTid text textId", read_range, NULL } },
    { { "MPI_P2P_EVENTS", SPAN_COLUMNS "textId", read_span, NULL }, BB_TERM_RANGE },
    { { "MPI_COLLECTIVES_EVENTS", SPAN_COLUMNS "textId", read_span, NULL }, BB_TERM_RANGE },
    { { "MPI_START_WAIT_EVENTS", SPAN_COLUMNS "textId", read_span, NULL }, BB_TERM_RANGE },
    { { "MPI_OTHER_EVENTS", SPAN_COLUMNS "textId", read_span, NULL }, BB_TERM_RANGE },
    { { "CUBLAS_EVENTS", SPAN_COLUMNS "nameId", read_span, NULL }, BB_TERM_RANGE },
    { { "CUDNN_EVENTS", SPAN_COLUMNS "nameId", read_span, NULL }, BB_TERM_RANGE },
    { { "OSRT_API", SPAN_COLUMNS "nameId", read_span, NULL }, BB_TERM_WAIT },
};

bool bb_nsight_read(struct bb_input *input, struct bb_trace *trace, struct bb_error *err)
{
    struct bb_tables tables;
    struct reader reader = { .trace = trace,
                             .terms = BB_MAP_OF(struct known),
                             .chains = BB_MAP_OF(struct chain) };
    bool is_read = bb_tables_open(&tables, input, err);
    if (is_read) /* Without this table, all is unnamed. */
        sqlite3_prepare_v2(tables.database, "SELECT value FROM StringIds WHERE id = ?", -1,
                           &reader.string_by_id, NULL);
    for (size_t i = 0; is_read && i < BB_COUNT(scans); i++) {
        reader.kind = scans[i].kind;
        is_read = bb_tables_scan(&tables, &scans[i].scan, &reader, err);
        bb_input_report_progress(input, (double)(i + 1) / (double)(size_t)BB_COUNT(scans));
    }
    is_read = is_read && bb_nsight_describe(&tables, trace, err);
    trace->is_cut_short = tables.is_cut_short;
    sqlite3_finalize(reader.string_by_id);
    bb_tables_close(&tables);
    bb_map_free(&reader.terms);
    bb_map_free(&reader.chains);
    return is_read;
}
