#include "import/import.h"

#include "base/folder.h"
#include "base/path.h"
#include "base/text.h"
#include "import/formats.h"
#include "import/player.h"
#include "import/records.h"
#include "merge/align.h"
#include "profile/budget.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

/* About the share of an import that reading takes; playing takes the rest. */
#define READING_SHARE 0.6

static bool is_database(const struct bb_input *input)
{
    return bb_starts_with(input->piece, "SQLite format 3") &&
           !(input->file_size && bb_is_profile(input->path, &(struct bb_error){ "" }));
}

static bool is_nsight_report(const struct bb_input *input)
{
    return bb_starts_with(input->piece, "NVIDIA Tegra Profiler Report") ||
           bb_ends_with(input->path, ".nsys-rep") || bb_ends_with(input->path, ".qdrep");
}

static bool is_utf16(const struct bb_input *input)
{
    const char *text = input->piece;
    text += bb_starts_with(text, "\xff\xfe") || bb_starts_with(text, "\xfe\xff") ? 2 : 0;
    return input->size > 3 && !text[0] != !text[1] && strchr("{[", text[0] | text[1]);
}

static const struct format {
    const char *name;
    bool (*recognize)(const struct bb_input *input);
    bool (*read)(struct bb_input *input, struct bb_trace *trace, struct bb_error *err);
    const char *refusal; /* For one that cannot be read as it is. */
} formats[] = {
    { .recognize = is_utf16,
      .refusal = "is in UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`" },
    { "pytorch", bb_records_recognize, bb_pytorch_read, NULL },
    { "nsight", is_database, bb_nsight_read, NULL },
    { .recognize = is_nsight_report,
      .refusal = "is in Nsight's own format; convert it with `nsys export --type sqlite`" },
};

static const struct format *format_of(const struct bb_input *input)
{
    for (size_t i = 0; i < BB_COUNT(formats); i++)
        if (formats[i].recognize(input))
            return &formats[i];
    return NULL;
}

/* Fails only if a plain file cannot be read. *out is NULL for any other kind of file. */
static bool peek_format(const char *path, const struct format **out, struct bb_error *err)
{
    struct stat status;
    *out = NULL;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    struct bb_input input;
    bool is_open = bb_input_open(&input, path, err);
    *out = is_open ? format_of(&input) : NULL;
    bb_input_close(&input);
    return is_open;
}

bool bb_import_recognizes(const char *path)
{
    struct stat status;
    struct bb_error err;
    const struct format *format;
    /* A profile cannot come through a pipe. A file that cannot be read, such as a damaged gzip
     * file, is best explained by the import. */
    return stat(path, &status) == 0 && (S_ISDIR(status.st_mode) || S_ISFIFO(status.st_mode) ||
                                        !peek_format(path, &format, &err) || format);
}

bool bb_import_list_has(const bb_import_list *list, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    bb_each(file, list)
        if (file->device == status.st_dev && file->inode == status.st_ino)
            return true;
    return false;
}

static void add_file(bb_import_list *list, const char *path, bool is_from_folder)
{
    struct stat status = { 0 };
    stat(path, &status);
    if (!bb_import_list_has(list, path))
        bb_vec_push(list, (struct bb_import_file){ bb_strdup(path), is_from_folder, status.st_dev,
                                                   status.st_ino, status.st_size });
}

static bool add_folder(bb_import_list *list, const char *folder, struct bb_error *err)
{
    BB_AUTO(bb_path_list_free) bb_path_list paths = { 0 };
    if (!bb_folder_list(folder, &paths, err))
        return false;
    bool has_traces = false;
    bb_each(path, &paths) {
        const struct format *format;
        if (!peek_format(*path, &format, err))
            return false;
        if (format && format->read) {
            add_file(list, *path, true);
            has_traces = true;
        }
    }
    return has_traces || bb_fail(err, 0,
                                 "%s is a folder with no PyTorch profiler traces or Nsight "
                                 "Systems SQLite exports in it",
                                 folder);
}

bool bb_import_list_add(bb_import_list *list, const char *path, struct bb_error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return bb_fail(err, errno, "cannot read %s", path);
    if (S_ISDIR(status.st_mode))
        return add_folder(list, path, err);
    add_file(list, path, false);
    return true;
}

void bb_import_list_free(bb_import_list *list)
{
    bb_each(file, list)
        free(file->path);
    bb_vec_free(list);
}

struct importer {
    const struct bb_import_listener *listener;
    struct bb_catalog catalog;
    struct bb_glossary glossary;
    struct bb_spool spool;
    BB_VEC(struct bb_trace) traces;
    double done, part; /* Shares of the whole import: before the present task, and in it. */
};

static void report_progress(void *context, double share)
{
    const struct importer *importer = context;
    importer->listener->progress(importer->done + importer->part * BB_MIN(share, 1));
}

/* From a name such as "rank3.json" or "trace_rank-03.sqlite". */
static int64_t rank_in_name(const char *path)
{
    for (const char *at = bb_path_name(path); (at = strcasestr(at, "rank"));) {
        at += strlen("rank");
        at += *at == '-' || *at == '_';
        if (isdigit((unsigned char)*at) && strspn(at, "0123456789") < 10)
            return strtoll(at, NULL, 10);
    }
    return BB_UNKNOWN;
}

static bool refuse(const struct bb_input *input, const struct format *format, struct bb_error *err)
{
    if (format)
        return bb_fail(err, 0, "%s %s", input->path, format->refusal);
    if (input->size == 0)
        return bb_fail(err, 0, "%s is empty", input->path);
    if (input->file_size && bb_is_profile(input->path, err))
        return bb_fail(err, 0, "%s is a profile already; `boundby report` reads it", input->path);
    return bb_fail(err, 0,
                   "%s: byte 0: neither a PyTorch profiler trace, which is JSON, nor an Nsight "
                   "Systems SQLite export",
                   input->path);
}

static bool read_trace(struct importer *importer, struct bb_trace *trace, struct bb_error *err)
{
    BB_AUTO(bb_input_close) struct bb_input input = { 0 };
    if (!bb_input_open(&input, trace->path, err))
        return false;
    const struct format *format = format_of(&input);
    if (!format || !format->read)
        return refuse(&input, format, err);
    input.report_progress = report_progress;
    input.context = importer;
    trace->source = format->name;
    if (!format->read(&input, trace, err))
        return false;
    if (trace->rank == BB_UNKNOWN)
        trace->rank = rank_in_name(trace->path);
    return bb_spool_end_batch(&importer->spool, &trace->batch, err);
}

static void warn(struct importer *importer, const char *path, const char *what)
{
    BB_AUTO_FREE char *message = bb_format("%s %s", path, what);
    importer->listener->warn(message);
    bb_writer_note(importer->catalog.writer, "%s %s.", bb_path_name(path), what);
}

static bool read_file(struct importer *importer, const struct bb_import_file *file, bool is_last,
                      struct bb_error *err)
{
    struct bb_trace trace;
    bb_trace_init(&trace, file->path, &importer->glossary, &importer->spool);
    bool is_read = read_trace(importer, &trace, err);
    if (is_read && trace.event_count) {
        if (trace.is_cut_short)
            warn(importer, file->path, "was cut short, so events are missing from it");
        bb_vec_push(&importer->traces, trace);
        return true;
    }
    bb_trace_deinit(&trace);
    /* A log, or settings, may begin with a bracket as JSON does. */
    bool is_json = trace.source && strcmp(trace.source, "pytorch") == 0;
    bool is_no_trace = is_read || (is_json && !trace.event_count);
    if (file->is_from_folder && is_no_trace && (importer->traces.count || !is_last)) {
        warn(importer, file->path,
             is_read ? "holds no events that boundby knows, and was passed over"
                     : "does not begin as a trace does, and was passed over");
        return true;
    }
    if (!is_read)
        return false;
    if (trace.is_cut_short)
        return bb_fail(err, 0, "%s was cut short at byte %" PRId64 ", before its first event",
                       file->path, file->size);
    return bb_fail(err, 0,
                   "%s is not a boundby profile, and holds no events of the PyTorch profiler or of "
                   "Nsight Systems",
                   file->path);
}

/* Those without a rank come last, in the order in which they were read. */
static int by_rank(const void *a, const void *b)
{
    const struct bb_trace *left = a, *right = b;
    return left->rank != right->rank ? BB_COMPARE((uint64_t)left->rank, (uint64_t)right->rank)
                                     : BB_COMPARE(left->batch.first_run, right->batch.first_run);
}

/* All are read before any is played, since a file may give its rank only at its end. */
static bool import_all(struct importer *importer, const bb_import_list *list, struct bb_error *err)
{
    double bytes = 1, events = 0, played = 0;
    bb_each(file, list)
        bytes += (double)file->size;
    bb_each(file, list) {
        importer->part = READING_SHARE * (double)file->size / bytes;
        if (!read_file(importer, file, file == bb_vec_last(list), err))
            return false;
        importer->done += importer->part;
    }
    bb_vec_sort(&importer->traces, by_rank);
    bb_each(trace, &importer->traces)
        events += (double)trace->event_count;
    bb_each(trace, &importer->traces) {
        importer->part = (1 - READING_SHARE) * (double)trace->event_count / events;
        /* The file's size is shared by the number of events. */
        played += (double)trace->event_count;
        if (!bb_trace_play(trace, (int64_t)(played / events * BB_DEFAULT_MAX_SIZE), report_progress,
                           importer, err))
            return false;
        importer->done += importer->part;
    }
    if (importer->glossary.has_dropped_details)
        bb_writer_note(importer->catalog.writer, "The trace has too many different shapes to keep, "
                                                 "so some operators have none.");
    bb_align(importer->catalog.writer);
    return bb_writer_commit(importer->catalog.writer, err);
}

bool bb_import(const bb_import_list *list, const char *output,
               const struct bb_import_listener *listener, struct bb_error *err)
{
    struct bb_writer *writer;
    if (!bb_writer_create(output, &writer, err))
        return false;
    bb_writer_forgo_log(writer);
    struct importer importer = { .listener = listener };
    bb_catalog_init(&importer.catalog, writer);
    bb_glossary_init(&importer.glossary, &importer.catalog);
    bool is_imported = bb_spool_init(&importer.spool, err) && import_all(&importer, list, err);
    bb_each(trace, &importer.traces)
        bb_trace_deinit(trace);
    bb_vec_free(&importer.traces);
    bb_spool_deinit(&importer.spool);
    bb_glossary_deinit(&importer.glossary);
    bb_catalog_deinit(&importer.catalog);
    bb_writer_close(writer);
    return is_imported;
}
