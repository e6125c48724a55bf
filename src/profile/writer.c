#include "profile/writer.h"

#include "base/alloc.h"
#include "base/cause.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define ADD(column) #column " = " #column " + excluded." #column
#define ADDING " ON CONFLICT DO UPDATE SET "

static const char *const statement_sql[BB_ROW_COUNT] = {
    [BB_ROW_RECORDING] = "INSERT INTO recordings VALUES(1, :source, :command, :host, :cores, :rate,"
                         " :started_at, 0, 0, NULL, NULL, 0)",
    [BB_ROW_PROGRESS] = "UPDATE recordings SET wall_ns = :wall",
    [BB_ROW_COMPLETE] = "UPDATE recordings SET complete = :complete",
    [BB_ROW_ENDING] = "UPDATE recordings SET exit_code = :exit_code, signal = :signal",
    [BB_ROW_PROCESS] = "REPLACE INTO processes VALUES(:id, 1, :parent, :pid, :rank, :command,"
                       " :python, :start, :end)",
    [BB_ROW_THREAD] = "REPLACE INTO threads VALUES(:id, :process, :tid, :name, :start, :end)",
    [BB_ROW_DEVICE] = "REPLACE INTO devices VALUES(:id, :process, :number, :uuid, :name)",
    [BB_ROW_STREAM] = "REPLACE INTO streams VALUES(:id, :device, :process, :number, :kind)",
    [BB_ROW_QUALITY] = "REPLACE INTO quality VALUES(:name, :value)",
    [BB_ROW_NOTE] = "INSERT OR IGNORE INTO notes(text) VALUES(:text)",
    [BB_ROW_CAUSE] = "INSERT INTO causes VALUES(:id, :name)",
    [BB_ROW_FILE] = "INSERT INTO files VALUES(:id, :path, :is_library)",
    [BB_ROW_SOURCE_LINE] = "INSERT OR IGNORE INTO source_lines VALUES(:file, :line, :text)",
    [BB_ROW_FUNCTION] = "INSERT INTO functions VALUES(:id, :kind, :name, :file, nullif(:line, 0))",
    [BB_ROW_FRAME] = "INSERT INTO frames VALUES(:id, :function, :file, nullif(:line, 0))",
    [BB_ROW_STACK] = "INSERT INTO stacks VALUES(:id, :parent, :frame)",
    [BB_ROW_OPERATION] = "INSERT INTO operations VALUES(:id, :kind, :name)",
    [BB_ROW_GEOMETRY] = "INSERT INTO geometries VALUES(:id, :grid_x, :grid_y, :grid_z, :block_x,"
                        " :block_y, :block_z, :shared_bytes, :registers)",
    [BB_ROW_WINDOW] = "REPLACE INTO windows VALUES(:id, 1, :start, :end, :has_events)",
    [BB_ROW_THREAD_TIME] = "INSERT INTO thread_time VALUES(:window, :thread, :stack, 0, :cause,"
                           " :ns)" ADDING ADD(ns),
    [BB_ROW_PATH_TIME] = "INSERT INTO path_time VALUES(:window, :thread, :stack, 0, :cause,"
                         " :waiter_stack, :operation, :ns)" ADDING ADD(ns),
    [BB_ROW_WAIT_TIME] = "INSERT INTO wait_time VALUES(:window, :thread, :stack, :cause,"
                         " :other_thread, :other_stack, :other_cause, :ns)" ADDING ADD(ns),
    [BB_ROW_API_TIME] = "INSERT INTO api_time VALUES(:window, :thread, :stack, 0, :operation, :ns,"
                        " :calls)" ADDING ADD(ns) ", " ADD(calls),
    [BB_ROW_GPU_TIME] =
        "INSERT INTO gpu_time VALUES(:window, :thread, :stack, 0, :operation,"
        " :stream, :ns, :calls, :bytes)" ADDING ADD(ns) ", " ADD(calls) ", " ADD(bytes),
    [BB_ROW_DEVICE_TIME] =
        "INSERT INTO device_time VALUES(:window, :device, :stream, :busy, :kernel, :compute, :comm,"
        " :copy, :first, :last) ON CONFLICT DO UPDATE SET busy_ns = busy_ns + :busy,"
        " kernel_ns = kernel_ns + :kernel, compute_ns = compute_ns + :compute,"
        " comm_ns = comm_ns + :comm, copy_ns = copy_ns + :copy,"
        " first_ns = min(first_ns, :first), last_ns = max(last_ns, :last)",
    [BB_ROW_THREAD_EVENT] = "INSERT INTO thread_events VALUES(:start, :ns, :thread, :stack, 0,"
                            " :cause)",
    [BB_ROW_API_EVENT] = "INSERT INTO api_events VALUES(:start, :ns, :thread, :stack, 0,"
                         " :operation, :correlation)",
    [BB_ROW_GPU_EVENT] = "INSERT INTO gpu_events VALUES(:start, :ns, :thread, :stack, 0,"
                         " :operation, :correlation, :stream, :bytes, :geometry)",
};

struct bb_writer {
    sqlite3 *database;
    sqlite3_stmt *statements[BB_ROW_COUNT];
    char *path;
    bool has_failed;
    struct bb_error failure;
};

static bool check(struct bb_writer *writer, bool succeeded)
{
    if (!succeeded && !writer->has_failed) {
        writer->has_failed = true;
        bb_fail(&writer->failure, 0, "cannot write %s: %s", writer->path,
                sqlite3_errmsg(writer->database));
    }
    return !writer->has_failed;
}

static void execute(struct bb_writer *writer, const char *sql)
{
    if (!writer->has_failed)
        check(writer, sqlite3_exec(writer->database, sql, NULL, NULL, NULL) == SQLITE_OK);
}

static struct bb_writer *open_writer(const char *path)
{
    struct bb_writer *writer = bb_alloc(1, sizeof *writer);
    writer->path = bb_strdup(path);
    check(writer, bb_database_open(path, SQLITE_OPEN_READWRITE, &writer->database));
    /* A process may die at any moment without harm. Waiting for the disk would guard only against
     * the whole machine's failing, and would stall the recorder. */
    execute(writer, "PRAGMA synchronous = OFF");
    return writer;
}

static bool hand_over(struct bb_writer *writer, struct bb_writer **out, struct bb_error *err)
{
    execute(writer, "BEGIN");
    if (writer->has_failed) {
        *err = writer->failure;
        bb_writer_close(writer);
        return false;
    }
    *out = writer;
    return true;
}

bool bb_writer_create(const char *path, struct bb_writer **out, struct bb_error *err)
{
    struct bb_writer *writer = open_writer(path);
    BB_AUTO_FREE char *identity =
        bb_format("BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d", BB_APPLICATION_ID,
                  BB_FORMAT_VERSION);
    execute(writer, identity);
    execute(writer, bb_schema_sql);
    for (int cause = 0; cause < BB_CAUSE_COUNT; cause++)
        bb_writer_put(writer, BB_ROW_CAUSE, BB_NUMBER(cause), BB_TEXT(bb_cause_texts[cause].name));
    /* With a write-ahead log, no reader can hold up the recorder. */
    execute(writer, "COMMIT; PRAGMA journal_mode = WAL");
    return hand_over(writer, out, err);
}

bool bb_writer_reopen(const char *path, struct bb_writer **out, struct bb_error *err)
{
    return bb_is_profile(path, err) && hand_over(open_writer(path), out, err);
}

void bb_writer_close(struct bb_writer *writer)
{
    if (!writer)
        return;
    for (int row = 0; row < BB_ROW_COUNT; row++)
        sqlite3_finalize(writer->statements[row]);
    if (writer->database) {
        /* Either may fail harmlessly. A profile that stays in WAL mode opens all the same. */
        sqlite3_exec(writer->database, "ROLLBACK", NULL, NULL, NULL);
        sqlite3_exec(writer->database, "PRAGMA journal_mode = DELETE", NULL, NULL, NULL);
    }
    sqlite3_close(writer->database);
    free(writer->path);
    free(writer);
}

static sqlite3_stmt *statement_for(struct bb_writer *writer, enum bb_row row, size_t value_count)
{
    sqlite3_stmt **statement = &writer->statements[row];
    if (!writer->has_failed && !*statement)
        check(writer, sqlite3_prepare_v2(writer->database, statement_sql[row], -1, statement,
                                         NULL) == SQLITE_OK &&
                          (size_t)sqlite3_bind_parameter_count(*statement) == value_count);
    return writer->has_failed ? NULL : *statement;
}

static void bind_number(sqlite3_stmt *statement, size_t index, int64_t number)
{
    if (number == BB_UNKNOWN)
        sqlite3_bind_null(statement, (int)index + 1);
    else
        sqlite3_bind_int64(statement, (int)index + 1, number);
}

static void run(struct bb_writer *writer, sqlite3_stmt *statement)
{
    check(writer, sqlite3_step(statement) == SQLITE_DONE);
    sqlite3_reset(statement);
}

void bb_writer_put_values(struct bb_writer *writer, enum bb_row row, const struct bb_value *values,
                          size_t count)
{
    sqlite3_stmt *statement = statement_for(writer, row, count);
    if (!statement)
        return;
    for (size_t i = 0; i < count; i++) {
        if (values[i].text)
            sqlite3_bind_text(statement, (int)i + 1, bb_text_valid(values[i].text), -1, free);
        else
            bind_number(statement, i, values[i].number);
    }
    run(writer, statement);
}

void bb_writer_put_numbers(struct bb_writer *writer, enum bb_row row, const int64_t *numbers,
                           size_t count)
{
    sqlite3_stmt *statement = statement_for(writer, row, count);
    if (!statement)
        return;
    for (size_t i = 0; i < count; i++)
        bind_number(statement, i, numbers[i]);
    run(writer, statement);
}

void bb_writer_note(struct bb_writer *writer, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    bb_writer_put(writer, BB_ROW_NOTE, BB_TEXT(text));
}

bool bb_writer_commit(struct bb_writer *writer, struct bb_error *err)
{
    execute(writer, "COMMIT; BEGIN");
    if (writer->has_failed)
        *err = writer->failure;
    return !writer->has_failed;
}

int64_t bb_writer_size(struct bb_writer *writer)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(writer->database,
                       "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", -1,
                       &statement, NULL);
    int64_t size = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return size;
}
