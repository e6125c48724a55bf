#include "profile/schema.h"

#include "base/alloc.h"
#include "base/fd.h"
#include "base/text.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

const char *const bb_function_kind_names[] = { "python", "native", "marker" };
const char *const bb_operation_kind_names[] = { "kernel", "collective", "copy", "fill", "api" };
const char *const bb_scope_kind_names[] = { "operator", "range", "layer", "backward" };
const char *const bb_precision_names[] = { "fp64", "fp32", "tf32", "fp16", "bf16", "fp8" };
const char *const bb_flop_kind_names[] = { "product", "elementwise", "other" };
const char *const bb_flop_source_names[] = { "numpy", "blas",    "lapack", "fft",
                                             "numba", "pytorch", "perf" };
const char *const bb_level_names[] = { "L1", "L2", "L3", "memory" };
const char *const bb_heap_names[] = { "python", "malloc", "mmap", "driver", "cache", "graph" };
const char *const bb_pool_names[] = { "host", "driver", "cache", "graph" };
const char *const bb_quality_names[] = {
    "samples",          "lost_samples",        "incomplete_stacks",
    "lost_gpu_records", "lost_memory_records", "sampling_ns"
};

/* A profile's tables must have this very text, so a change to one of them needs a new version. */
// clang-format off
const char bb_schema_sql[] = BB_SQL(
    /* What ran. */
    CREATE TABLE recordings(id INTEGER PRIMARY KEY, source TEXT, command TEXT, host TEXT,
        cores INTEGER, rate_hz INTEGER, started_at_ns INTEGER, offset_ns INTEGER, start_ns INTEGER,
        wall_ns INTEGER, exit_code INTEGER, signal INTEGER, complete INTEGER);
    CREATE TABLE processes(id INTEGER PRIMARY KEY, recording_id INTEGER, parent_id INTEGER,
        pid INTEGER, rank INTEGER, command TEXT, python TEXT, start_ns INTEGER, end_ns INTEGER);
    CREATE TABLE threads(id INTEGER PRIMARY KEY, process_id INTEGER, tid INTEGER, name TEXT,
        start_ns INTEGER, end_ns INTEGER);
    CREATE TABLE devices(id INTEGER PRIMARY KEY, process_id INTEGER, number INTEGER, uuid TEXT,
        name TEXT, capability INTEGER, multiprocessors INTEGER, max_threads INTEGER,
        max_blocks INTEGER, max_registers INTEGER, max_shared_bytes INTEGER);
    CREATE TABLE streams(id INTEGER PRIMARY KEY, device_id INTEGER, process_id INTEGER,
        number INTEGER, kind TEXT);
    CREATE TABLE quality(name TEXT PRIMARY KEY, value INTEGER);
    CREATE TABLE notes(id INTEGER PRIMARY KEY, text TEXT UNIQUE);

    /* Where in the program. */
    CREATE TABLE causes(id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE files(id INTEGER PRIMARY KEY, path TEXT, is_library INTEGER);
    CREATE TABLE source_lines(file_id INTEGER, line INTEGER, text TEXT,
        PRIMARY KEY(file_id, line)) WITHOUT ROWID;
    CREATE TABLE functions(id INTEGER PRIMARY KEY, kind TEXT, name TEXT, file_id INTEGER,
        line INTEGER);
    CREATE TABLE frames(id INTEGER PRIMARY KEY, function_id INTEGER, file_id INTEGER, line INTEGER);
    CREATE TABLE stacks(id INTEGER PRIMARY KEY, parent_id INTEGER, frame_id INTEGER);
    CREATE TABLE layers(id INTEGER PRIMARY KEY, parent_id INTEGER, name TEXT, type TEXT,
        details TEXT);
    CREATE TABLE scopes(id INTEGER PRIMARY KEY, parent_id INTEGER, kind TEXT, name TEXT,
        details TEXT, layer_id INTEGER, forward_id INTEGER, weight INTEGER);
    CREATE TABLE operations(id INTEGER PRIMARY KEY, kind TEXT, name TEXT);

    /* Totals, which are exact and permanent. */
    CREATE TABLE windows(id INTEGER PRIMARY KEY, recording_id INTEGER, start_ns INTEGER,
        end_ns INTEGER, has_events INTEGER);
    CREATE TABLE thread_time(window_id INTEGER, thread_id INTEGER, stack_id INTEGER,
        scope_id INTEGER, cause_id INTEGER, ns INTEGER,
        PRIMARY KEY(window_id, thread_id, stack_id, scope_id, cause_id)) WITHOUT ROWID;
    CREATE TABLE path_time(window_id INTEGER, thread_id INTEGER, stack_id INTEGER,
        scope_id INTEGER, cause_id INTEGER, waiter_stack_id INTEGER, operation_id INTEGER,
        ns INTEGER, PRIMARY KEY(window_id, thread_id, stack_id, scope_id, cause_id,
        waiter_stack_id, operation_id)) WITHOUT ROWID;
    CREATE TABLE wait_time(window_id INTEGER, thread_id INTEGER, stack_id INTEGER,
        cause_id INTEGER, other_thread_id INTEGER, other_stack_id INTEGER, other_cause_id INTEGER,
        ns INTEGER, PRIMARY KEY(window_id, thread_id, stack_id, cause_id, other_thread_id,
        other_stack_id, other_cause_id)) WITHOUT ROWID;
    CREATE TABLE api_time(window_id INTEGER, thread_id INTEGER, stack_id INTEGER, scope_id INTEGER,
        operation_id INTEGER, ns INTEGER, calls INTEGER, waited_ns INTEGER, min_ns INTEGER,
        max_ns INTEGER, squares REAL,
        PRIMARY KEY(window_id, thread_id, stack_id, scope_id, operation_id)) WITHOUT ROWID;
    CREATE TABLE gpu_time(window_id INTEGER, thread_id INTEGER, stack_id INTEGER, scope_id INTEGER,
        operation_id INTEGER, stream_id INTEGER, ns INTEGER, calls INTEGER, bytes INTEGER,
        graph_calls INTEGER, delay_ns INTEGER, held_by_default_ns INTEGER, held_by_event_ns INTEGER,
        min_ns INTEGER, max_ns INTEGER, squares REAL,
        PRIMARY KEY(window_id, thread_id, stack_id, scope_id, operation_id, stream_id))
        WITHOUT ROWID;
    CREATE TABLE kernel_time(window_id INTEGER, device_id INTEGER, operation_id INTEGER,
        geometry_id INTEGER, company INTEGER, ns INTEGER, calls INTEGER,
        PRIMARY KEY(window_id, device_id, operation_id, geometry_id, company)) WITHOUT ROWID;
    CREATE TABLE scope_time(window_id INTEGER, thread_id INTEGER, scope_id INTEGER, ns INTEGER,
        calls INTEGER, PRIMARY KEY(window_id, thread_id, scope_id)) WITHOUT ROWID;
    CREATE TABLE idle_time(window_id INTEGER, device_id INTEGER, thread_id INTEGER,
        stack_id INTEGER, scope_id INTEGER, cause_id INTEGER, reason INTEGER, ns INTEGER,
        PRIMARY KEY(window_id, device_id, thread_id, stack_id, scope_id, cause_id, reason))
        WITHOUT ROWID;
    CREATE TABLE replays(recording_id INTEGER, change TEXT, saved_ns INTEGER,
        PRIMARY KEY(recording_id, change)) WITHOUT ROWID;
    CREATE TABLE replay_time(window_id INTEGER, change TEXT, saved_ns INTEGER,
        PRIMARY KEY(window_id, change)) WITHOUT ROWID;
    CREATE TABLE device_time(window_id INTEGER, device_id INTEGER, stream_id INTEGER,
        busy_ns INTEGER, kernel_ns INTEGER, compute_ns INTEGER, comm_ns INTEGER, copy_ns INTEGER,
        kernel_or_copy_ns INTEGER, first_ns INTEGER, last_ns INTEGER,
        PRIMARY KEY(window_id, device_id, stream_id)) WITHOUT ROWID;
    CREATE TABLE metrics(id INTEGER PRIMARY KEY, name TEXT, unit TEXT, source TEXT);
    CREATE TABLE amounts(window_id INTEGER, metric_id INTEGER, thread_id INTEGER, stack_id INTEGER,
        scope_id INTEGER, operation_id INTEGER, calls INTEGER, value NUMERIC,
        PRIMARY KEY(window_id, metric_id, thread_id, stack_id, scope_id, operation_id))
        WITHOUT ROWID;
    CREATE TABLE stream_amounts(window_id INTEGER, metric_id INTEGER, stream_id INTEGER,
        stack_id INTEGER, scope_id INTEGER, operation_id INTEGER, calls INTEGER, value NUMERIC,
        PRIMARY KEY(window_id, metric_id, stream_id, stack_id, scope_id, operation_id))
        WITHOUT ROWID;
    CREATE TABLE flop_counts(recording_id INTEGER, stack_id INTEGER, scope_id INTEGER, name TEXT,
        source TEXT, kind TEXT, precision TEXT, is_on_device INTEGER, calls INTEGER, flops NUMERIC,
        bytes NUMERIC, ns INTEGER, reused_bytes NUMERIC, PRIMARY KEY(recording_id, stack_id,
        scope_id, name, source, kind, precision, is_on_device)) WITHOUT ROWID;
    CREATE TABLE call_counts(recording_id INTEGER, watcher_id INTEGER, caller_id INTEGER,
        function_id INTEGER, is_of_run INTEGER, calls INTEGER, recursive_calls INTEGER,
        recursive_edge_calls INTEGER, PRIMARY KEY(recording_id, watcher_id, caller_id, function_id))
        WITHOUT ROWID;
    CREATE TABLE counted_time(stack_id INTEGER, scope_id INTEGER, counting INTEGER, ns INTEGER,
        PRIMARY KEY(stack_id, scope_id, counting)) WITHOUT ROWID;
    CREATE TABLE step_flops(process_id INTEGER, time_ns INTEGER, precision TEXT,
        is_on_device INTEGER, flops NUMERIC);
    CREATE TABLE ceilings(recording_id INTEGER, name TEXT, one_core REAL, all_cores REAL,
        capacity_bytes INTEGER, is_raised INTEGER, PRIMARY KEY(recording_id, name)) WITHOUT ROWID;
    CREATE TABLE device_rates(device_id INTEGER PRIMARY KEY, clock_hz INTEGER,
        bytes_per_second INTEGER);
    CREATE TABLE steps(id INTEGER PRIMARY KEY, thread_id INTEGER, number INTEGER, start_ns INTEGER,
        ns INTEGER, step_group INTEGER);
    CREATE TABLE step_bins(window_id INTEGER, thread_id INTEGER, bin INTEGER, ns INTEGER,
        calls INTEGER, min_ns INTEGER, max_ns INTEGER, squares REAL,
        PRIMARY KEY(window_id, thread_id, bin)) WITHOUT ROWID;
    CREATE TABLE step_time(window_id INTEGER, step_group INTEGER, thread_id INTEGER,
        stack_id INTEGER, cause_id INTEGER, waiter_stack_id INTEGER, operation_id INTEGER,
        ns INTEGER, PRIMARY KEY(window_id, step_group, thread_id, stack_id, cause_id,
        waiter_stack_id, operation_id)) WITHOUT ROWID;

    /* Jobs of several ranks. */
    CREATE TABLE ranks(process_id INTEGER PRIMARY KEY, world_size INTEGER, launcher TEXT, job TEXT);
    CREATE TABLE rank_time(window_id INTEGER, process_id INTEGER, stack_id INTEGER,
        cause_id INTEGER, ns INTEGER,
        PRIMARY KEY(window_id, process_id, stack_id, cause_id)) WITHOUT ROWID;
    CREATE TABLE rank_steps(process_id INTEGER PRIMARY KEY, calls INTEGER, first_ns INTEGER,
        last_ns INTEGER);
    CREATE TABLE collectives(process_id INTEGER, operation_id INTEGER, number INTEGER,
        calls INTEGER, ns INTEGER, start_ns INTEGER, end_ns INTEGER,
        PRIMARY KEY(process_id, operation_id, number)) WITHOUT ROWID;
    CREATE TABLE alignments(recording_id INTEGER PRIMARY KEY, calls INTEGER, error_ns INTEGER,
        skew_ns INTEGER);

    /* Allocations. */
    CREATE TABLE memory_pools(id INTEGER PRIMARY KEY, recording_id INTEGER, kind TEXT,
        device_id INTEGER, peak_bytes INTEGER, peak_ns INTEGER, peak_reserved_bytes INTEGER,
        refusals INTEGER, refusal_ns INTEGER, refusal_stack_id INTEGER, refusal_scope_id INTEGER,
        refused_bytes INTEGER, refusal_allocated_bytes INTEGER, refusal_reserved_bytes INTEGER);
    CREATE TABLE memory_sites(id INTEGER PRIMARY KEY, pool_id INTEGER, heap TEXT, stack_id INTEGER,
        scope_id INTEGER, blocks REAL, allocated_bytes INTEGER, peak_bytes INTEGER,
        refusal_bytes INTEGER, last_ns INTEGER);
    CREATE TABLE memory_marks(id INTEGER PRIMARY KEY, recording_id INTEGER, time_ns INTEGER,
        step INTEGER);
    CREATE TABLE memory_levels(site_id INTEGER, mark_id INTEGER, live_bytes INTEGER);

    /* What was used, over the whole recording. */
    CREATE TABLE resources(recording_id INTEGER, process_id INTEGER, device_id INTEGER,
        metric_id INTEGER, mean REAL, peak REAL, total REAL,
        PRIMARY KEY(recording_id, process_id, device_id, metric_id)) WITHOUT ROWID;
    CREATE TABLE oom_kills(process_id INTEGER PRIMARY KEY, time_ns INTEGER);

    /* The timeline, which a long run thins. */
    CREATE TABLE gaps(recording_id INTEGER, start_ns INTEGER, end_ns INTEGER, events INTEGER);
    CREATE TABLE thread_events(start_ns INTEGER, ns INTEGER, thread_id INTEGER, stack_id INTEGER,
        scope_id INTEGER, cause_id INTEGER);
    CREATE TABLE api_events(start_ns INTEGER, ns INTEGER, thread_id INTEGER, stack_id INTEGER,
        scope_id INTEGER, operation_id INTEGER, correlation INTEGER);
    CREATE TABLE gpu_events(start_ns INTEGER, ns INTEGER, thread_id INTEGER, stack_id INTEGER,
        scope_id INTEGER, operation_id INTEGER, correlation INTEGER, stream_id INTEGER,
        bytes INTEGER, geometry_id INTEGER);
    CREATE TABLE instants(id INTEGER PRIMARY KEY, time_ns INTEGER, thread_id INTEGER,
        stack_id INTEGER, kind TEXT, text TEXT);
    CREATE TABLE geometries(id INTEGER PRIMARY KEY, grid_x INTEGER, grid_y INTEGER, grid_z INTEGER,
        block_x INTEGER, block_y INTEGER, block_z INTEGER, shared_bytes INTEGER, registers INTEGER);
    CREATE TABLE resource_levels(time_ns INTEGER, metric_id INTEGER, recording_id INTEGER,
        process_id INTEGER, device_id INTEGER, value NUMERIC);
    CREATE TABLE readings(time_ns INTEGER, metric_id INTEGER, recording_id INTEGER,
        process_id INTEGER, device_id INTEGER, value NUMERIC);
);
// clang-format on

enum bb_operation_kind bb_kernel_kind(const char *name)
{
    bool communicates = strcasestr(name, "nccl") || strcasestr(name, "rccl");
    return communicates ? BB_OPERATION_COLLECTIVE : BB_OPERATION_KERNEL;
}

const char *bb_change_name(int change)
{
    static const char *const names[BB_CHANGE_COUNT - BB_CAUSE_COUNT] = {
        "no_default_stream", "no_syncs",      "no_launch_gaps", "pinned_copies",
        "no_small_copies",   "no_allocation", "tensor_cores",
    };
    return change < BB_CAUSE_COUNT ? bb_cause_texts[change].name : names[change - BB_CAUSE_COUNT];
}

bool bb_kernel_is_plain_fp32_product(const char *name)
{
    static const char *const marks[] = { "sgemm",
                                         "_scudnn_",
                                         "dgrad_engine<float",
                                         "wgrad_alg0_engine<float",
                                         "wgrad_alg1_engine<float",
                                         NULL };
    return bb_contains_any(name, marks) ||
           (strstr(name, "f32f32_f32f32_f32") && strstr(name, "ffma"));
}

bool bb_is_profile(const char *path, struct bb_error *err)
{
    /* Without O_NONBLOCK, a named pipe would hang here. */
    BB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct {
        char magic[16];
        char unused[52];
        uint32_t application_id;
    } header = { 0 };
    if (fd < 0 || pread(fd, &header, sizeof header, 0) < 0)
        return bb_fail(err, errno, "cannot read %s", path);
    if (memcmp(header.magic, "SQLite format 3", sizeof header.magic) != 0 ||
        be32toh(header.application_id) != BB_APPLICATION_ID)
        return bb_fail(err, 0, "%s is not a boundby profile; `boundby run` makes one", path);
    return true;
}

bool bb_fail_as_damaged(struct bb_error *err, const char *path, const char *table,
                        const char *fault)
{
    return bb_fail(err, 0, "cannot read %s, which is damaged or cut short (%s%s%s)", path,
                   table ? table : "", table ? ": " : "", fault);
}

bool bb_fail_as_empty(struct bb_error *err, const char *path)
{
    return bb_fail(err, 0, "%s holds no run: its recorder has not begun, or failed to", path);
}

/* Without its key a join takes the square of the rows' time, and a generated column any time. A
 * list of tables that cannot be read is left for the first query to explain. */
static bool check_tables(sqlite3 *database, const char *path, struct bb_error *err)
{
    BB_AUTO_FINALIZE sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(database,
                       "SELECT name, printf('CREATE TABLE %s(', lower(name)), printf('%s;', sql)"
                       " FROM sqlite_schema WHERE type LIKE 'table'",
                       -1, &query, NULL);
    while (sqlite3_step(query) == SQLITE_ROW) {
        const char *ours =
            strstr(bb_schema_sql, bb_allocated((void *)sqlite3_column_text(query, 1)));
        if (ours && !bb_starts_with(ours, bb_allocated((void *)sqlite3_column_text(query, 2))))
            return bb_fail(
                err, 0, "cannot read %s, which is damaged (%s: its columns or keys were changed)",
                path, sqlite3_column_text(query, 0));
    }
    return true;
}

/* SQLite notices whole pages that are missing, but reads the rest of a partial one as zeros. Where
 * there is a log, that has the page. */
static bool is_cut_inside_page(const char *path, sqlite3 *database)
{
    BB_AUTO_FREE char *log = bb_format("%s-wal", path);
    BB_AUTO_FREE char *journal = bb_format("%s-journal", path);
    struct stat status;
    if (access(log, F_OK) == 0 || access(journal, F_OK) == 0 || stat(path, &status) != 0)
        return false;
    int64_t page_size = bb_database_ask(database, "PRAGMA page_size");
    return page_size > 0 && status.st_size % page_size != 0;
}

bool bb_profile_open(const char *path, sqlite3 **out, struct bb_error *err)
{
    if (!bb_is_profile(path, err))
        return false;
    if (!bb_database_open(path, SQLITE_OPEN_READONLY, out) ||
        sqlite3_exec(*out, "PRAGMA temp_store = MEMORY; BEGIN", NULL, NULL, NULL) != SQLITE_OK)
        return bb_fail(err, 0, "cannot read %s: %s", path, sqlite3_errmsg(*out));
    int64_t version = bb_database_ask(*out, "PRAGMA user_version");
    if (version > BB_FORMAT_VERSION)
        return bb_fail(
            err, 0, "%s is in format %" PRId64 ", and this release reads up to %d; upgrade boundby",
            path, version, BB_FORMAT_VERSION);
    if (is_cut_inside_page(path, *out))
        return bb_fail(err, 0, "cannot read %s, which is damaged or cut short", path);
    return check_tables(*out, path, err);
}
