#include "profile/reader.h"

#include <stddef.h>
#include <string.h>

/* No sum of a table's amounts may pass this, so that the analysis cannot overflow: 36 years. */
#define LARGEST_SUM (INT64_C(1) << 60)

enum column {
    END,
    /* Ids of these tables. */
    FILES,
    FUNCTIONS,
    FRAMES,
    STACKS,
    OPERATIONS,
    PROCESSES,
    THREADS,
    DEVICES,
    STREAMS,
    LAST_WITH_IDS = STREAMS,
    /* Values. */
    AMOUNT,
    OPTIONAL_NUMBER,
    TEXT,
    OPTIONAL_TEXT,
    CAUSE,
    FUNCTION_KIND,
    OPERATION_KIND,
};

#define MAX_COLUMNS 10

union cell {
    int64_t number;
    char *text;
};

/* Any of the profile's vectors. */
struct __attribute__((may_alias)) rows {
    union cell *cells;
    size_t count, capacity;
};

struct table {
    const char *name;
    size_t offset;
    enum column columns[MAX_COLUMNS];
    const char *sql; /* A table with ids selects its own last. */
};

#define TABLE(member) #member, offsetof(struct bb_profile, member)

/* Those with ids come first, in the order of enum column, and so before any that refers to them. */
// clang-format off
static const struct table tables[] = {
    { TABLE(files), { TEXT, AMOUNT }, "SELECT path, is_library, id FROM files ORDER BY id" },
    { TABLE(functions), { FUNCTION_KIND, TEXT, FILES, AMOUNT },
      "SELECT kind, name, file_id, max(line, 0), id FROM functions ORDER BY id" },
    { TABLE(frames), { FUNCTIONS, FILES, AMOUNT, TEXT }, BB_SQL(
      SELECT function_id, file_id, max(line, 0), text, id
      FROM frames LEFT JOIN source_lines USING(file_id, line) ORDER BY id) },
    { TABLE(stacks), { STACKS, FRAMES }, "SELECT parent_id, frame_id, id FROM stacks ORDER BY id" },
    { TABLE(operations), { OPERATION_KIND, TEXT },
      "SELECT kind, name, id FROM operations ORDER BY id" },
    { TABLE(processes), { PROCESSES, AMOUNT, OPTIONAL_NUMBER, TEXT, OPTIONAL_TEXT, AMOUNT, AMOUNT },
      BB_SQL(SELECT parent_id, pid, rank, command, python, start_ns,
             coalesce(end_ns, (SELECT max(wall_ns) FROM recordings)), id
             FROM processes ORDER BY id) },
    { TABLE(threads), { PROCESSES, AMOUNT, TEXT },
      "SELECT process_id, tid, name, id FROM threads ORDER BY id" },
    { TABLE(devices),
      { PROCESSES, AMOUNT, OPTIONAL_TEXT, AMOUNT, AMOUNT, AMOUNT, AMOUNT, AMOUNT, AMOUNT }, BB_SQL(
      SELECT process_id, number, name, sum(busy_ns), sum(kernel_ns), sum(compute_ns), sum(comm_ns),
             sum(copy_ns), max(last_ns) - min(first_ns), id
      FROM devices LEFT JOIN device_time ON device_id = id AND stream_id = 0
      GROUP BY id ORDER BY id) },
    { TABLE(streams), { DEVICES, AMOUNT, OPTIONAL_TEXT, AMOUNT }, BB_SQL(
      SELECT streams.device_id, number, kind, sum(busy_ns), id
      FROM streams LEFT JOIN device_time ON stream_id = id GROUP BY id ORDER BY id) },

    { TABLE(runs), { TEXT, TEXT, AMOUNT, AMOUNT, AMOUNT, AMOUNT, OPTIONAL_NUMBER, OPTIONAL_NUMBER },
      BB_SQL(SELECT command, host, cores, rate_hz, wall_ns, complete, exit_code, signal
             FROM recordings ORDER BY id) },
    { TABLE(thread_time), { THREADS, STACKS, CAUSE, STACKS, OPERATIONS, AMOUNT },
      "SELECT thread_id, stack_id, cause_id, 0, 0, sum(ns) FROM thread_time GROUP BY 1, 2, 3" },
    { TABLE(path_time), { THREADS, STACKS, CAUSE, STACKS, OPERATIONS, AMOUNT }, BB_SQL(
      SELECT thread_id, stack_id, cause_id, waiter_stack_id, operation_id, sum(ns)
      FROM path_time GROUP BY 1, 2, 3, 4, 5) },
    { TABLE(wait_time), { THREADS, STACKS, CAUSE, THREADS, STACKS, CAUSE, AMOUNT }, BB_SQL(
      SELECT thread_id, stack_id, cause_id, other_thread_id, other_stack_id, other_cause_id, sum(ns)
      FROM wait_time GROUP BY 1, 2, 3, 4, 5, 6) },
    { TABLE(api_time), { THREADS, STACKS, OPERATIONS, AMOUNT, AMOUNT, AMOUNT }, BB_SQL(
      SELECT thread_id, stack_id, operation_id, sum(ns), sum(calls), 0
      FROM api_time GROUP BY 1, 2, 3) },
    { TABLE(gpu_time), { THREADS, STACKS, OPERATIONS, AMOUNT, AMOUNT, AMOUNT }, BB_SQL(
      SELECT thread_id, stack_id, operation_id, sum(ns), sum(calls), sum(bytes)
      FROM gpu_time GROUP BY 1, 2, 3) },
    { TABLE(quality), { TEXT, OPTIONAL_NUMBER }, "SELECT name, value FROM quality" },
    { TABLE(notes), { TEXT }, "SELECT text FROM notes ORDER BY id" },
};
// clang-format on

static struct rows *rows_of(struct bb_profile *profile, const struct table *table)
{
    return (struct rows *)((char *)profile + table->offset);
}

static int width_of(const struct table *table)
{
    int width = 0;
    while (table->columns[width] != END)
        width++;
    return width;
}

static bool is_text(enum column column)
{
    return column == TEXT || column == OPTIONAL_TEXT;
}

static int64_t index_of(const char *name, const char *const *names, int count)
{
    for (int i = 0; name && i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    return -1;
}

/* False if the value cannot be right. `sum` keeps the column's amounts so far. */
static bool read_cell(struct bb_profile *profile, enum column column, sqlite3_value *value,
                      int64_t *sum, union cell *cell)
{
    bool is_null = sqlite3_value_type(value) == SQLITE_NULL;
    if (is_text(column)) {
        const char *text = is_null ? "" : (const char *)sqlite3_value_text(value);
        cell->text = is_null && column == OPTIONAL_TEXT ? NULL : bb_strdup(text ? text : "");
        return true;
    }
    cell->number = sqlite3_value_int64(value);
    switch (column) {
    case OPTIONAL_NUMBER:
        cell->number = is_null ? BB_UNKNOWN : cell->number;
        return true;
    case AMOUNT:
        return cell->number >= 0 && !__builtin_add_overflow(*sum, cell->number, sum) &&
               *sum <= LARGEST_SUM;
    case CAUSE:
        return (uint64_t)cell->number < BB_CAUSE_COUNT;
    case FUNCTION_KIND:
        cell->number = index_of((const char *)sqlite3_value_text(value), bb_function_kind_names,
                                BB_FUNCTION_KIND_COUNT);
        return cell->number >= 0;
    case OPERATION_KIND:
        cell->number = index_of((const char *)sqlite3_value_text(value), bb_operation_kind_names,
                                BB_OPERATION_KIND_COUNT);
        return cell->number >= 0;
    default:
        return (uint64_t)cell->number < rows_of(profile, &tables[column - FILES])->count;
    }
}

static union cell *room_for_row(struct rows *rows, int width)
{
    rows->cells = bb_vec_grow(rows->cells, &rows->capacity, rows->count + 1,
                              (size_t)width * sizeof(union cell));
    return memset(rows->cells + rows->count * width, 0, (size_t)width * sizeof(union cell));
}

static void add_row_for_none(struct rows *rows, const struct table *table)
{
    union cell *row = room_for_row(rows, width_of(table));
    for (int i = 0; i < width_of(table); i++) {
        if (table->columns[i] == TEXT)
            row[i].text = bb_strdup("");
        else if (table->columns[i] == OPTIONAL_NUMBER)
            row[i].number = BB_UNKNOWN;
    }
    rows->count++;
}

static void finalize(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

/* Returns NULL, or what is wrong. */
static const char *read_table(sqlite3 *database, const struct table *table,
                              struct bb_profile *profile)
{
    BB_AUTO(finalize) sqlite3_stmt *query = NULL;
    int status = sqlite3_prepare_v2(database, table->sql, -1, &query, NULL);
    if (status != SQLITE_OK)
        return sqlite3_errstr(status);
    struct rows *rows = rows_of(profile, table);
    bool has_ids = table < tables + LAST_WITH_IDS;
    if (has_ids)
        add_row_for_none(rows, table);
    int width = width_of(table);
    int64_t sums[MAX_COLUMNS] = { 0 };
    while ((status = sqlite3_step(query)) == SQLITE_ROW) {
        union cell *row = room_for_row(rows, width);
        bool is_sound = !has_ids || sqlite3_column_int64(query, width) == (int64_t)rows->count;
        for (int i = 0; i < width; i++)
            is_sound &= read_cell(profile, table->columns[i], sqlite3_column_value(query, i),
                                  &sums[i], &row[i]);
        rows->count++;
        if (!is_sound)
            return "a row is missing or out of range";
    }
    return status == SQLITE_DONE ? NULL : sqlite3_errstr(status);
}

static int64_t format_version(sqlite3 *database)
{
    BB_AUTO(finalize) sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(database, "PRAGMA user_version", -1, &query, NULL);
    return sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : 0;
}

static void close_database(sqlite3 **database)
{
    sqlite3_close(*database);
}

static bool read_tables(const char *path, struct bb_profile *profile, struct bb_error *err)
{
    BB_AUTO(close_database) sqlite3 *database = NULL;
    if (!bb_database_open(path, SQLITE_OPEN_READONLY, &database) ||
        sqlite3_exec(database, "BEGIN", NULL, NULL, NULL) != SQLITE_OK)
        return bb_fail(err, 0, "cannot read %s: %s", path, sqlite3_errmsg(database));
    /* A view in place of a table could compute for ever. */
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    if (format_version(database) > BB_FORMAT_VERSION)
        return bb_fail(err, 0, "%s was made by a later release; upgrade boundby to read it", path);
    for (const struct table *table = tables; table < tables + BB_COUNT(tables); table++) {
        const char *fault = read_table(database, table, profile);
        if (fault)
            return bb_fail(err, 0, "cannot read %s, which is damaged or cut short (%s: %s)", path,
                           table->name, fault);
    }
    return profile->runs.count > 0 ||
           bb_fail(err, 0, "%s holds no run: its recorder has not begun, or failed to", path);
}

bool bb_profile_read(const char *path, struct bb_profile *out, struct bb_error *err)
{
    *out = (struct bb_profile){ 0 };
    if (bb_is_profile(path, err) && read_tables(path, out, err))
        return true;
    bb_profile_deinit(out);
    return false;
}

void bb_profile_deinit(struct bb_profile *profile)
{
    for (const struct table *table = tables; table < tables + BB_COUNT(tables); table++) {
        struct rows *rows = rows_of(profile, table);
        size_t width = (size_t)width_of(table);
        for (size_t at = 0; at < rows->count * width; at++)
            if (is_text(table->columns[at % width]))
                free(rows->cells[at].text);
        free(rows->cells);
    }
    *profile = (struct bb_profile){ 0 };
}

int64_t bb_profile_quality(const struct bb_profile *profile, enum bb_quality which)
{
    bb_each(row, &profile->quality)
        if (strcmp(row->name, bb_quality_names[which]) == 0)
            return row->value;
    return BB_UNKNOWN;
}
