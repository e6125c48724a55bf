#include "profile/source.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/vec.h"
#include "profile/coding.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define LARGEST_FILE (16 << 20)
#define LONGEST_LINE 400
/* A stack runs through many of a library's files, and its import through thousands. */
#define KEPT_LIBRARY_BYTES (4 << 20)
/* Lines on either side of one of the user's, so that it can be read in its place. */
#define CONTEXT 4
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\f"

struct source {
    uint32_t key; /* The file's id. */
    char *text;
    BB_VEC(char *) lines; /* They point into the text. */
    bool *is_stored;      /* For each of them. */
};

struct bb_sources {
    struct bb_map users, libraries;
    size_t library_bytes;
    const struct bb_lent_source *lent;
    pid_t viewer; /* 0 for this process. */
};

struct bb_sources *bb_sources_create(void)
{
    struct bb_sources *sources = bb_alloc(1, sizeof *sources);
    sources->users = sources->libraries = BB_MAP_OF(struct source);
    return sources;
}

static void unload(struct bb_map *files)
{
    bb_map_each(struct source, source, files) {
        free(source->text);
        free(source->is_stored);
        bb_vec_free(&source->lines);
    }
    bb_map_free(files);
}

void bb_sources_destroy(struct bb_sources *sources)
{
    unload(&sources->users);
    unload(&sources->libraries);
    free(sources);
}

static char *read_text(const char *path)
{
    /* A code object may name any file, a pipe or a terminal too. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE)
        return NULL;
    BB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char *text = bb_alloc(status.st_size + 1, 1);
    if (fd < 0 || read(fd, text, status.st_size) < 0)
        text[0] = '\0';
    return text;
}

/* Only openat2() keeps an absolute link inside the other root. A process that has just ended has
 * none, and most likely had ours. */
static char *read_text_as(pid_t viewer, const char *path)
{
    BB_AUTO_FREE char *base = bb_format("/proc/%d/%s", viewer, path[0] == '/' ? "root" : "cwd");
    BB_AUTO_CLOSE int folder = open(base, O_PATH | O_CLOEXEC);
    if (folder < 0)
        return read_text(path);
    struct open_how how = { .flags = O_PATH | O_CLOEXEC,
                            .resolve = path[0] == '/' ? RESOLVE_IN_ROOT : 0 };
    BB_AUTO_CLOSE int file = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    if (file < 0 && errno == ENOENT)
        return NULL;
    BB_AUTO_FREE char *ours =
        file < 0 ? bb_format("%s/%s", base, path) : bb_format("/proc/self/fd/%d", file);
    return read_text(ours);
}

void bb_sources_see_as(struct bb_sources *sources, pid_t pid)
{
    sources->viewer = pid;
}

void bb_sources_lend(struct bb_sources *sources, const struct bb_lent_source *lent)
{
    sources->lent = lent;
}

const char *bb_source_name(const struct bb_catalog *catalog, const char *path)
{
    for (const struct bb_lent_source *each = catalog->sources->lent; each && each->text; each++)
        if (strcmp(each->path, path) == 0)
            return each->name;
    return path;
}

static char *find_text(const struct bb_sources *sources, const char *path)
{
    for (const struct bb_lent_source *each = sources->lent; each && each->text; each++)
        if (strcmp(each->name, path) == 0)
            return bb_strdup(each->text);
    return bb_coding_decode(sources->viewer ? read_text_as(sources->viewer, path)
                                            : read_text(path));
}

/* Returns its size. */
static size_t load(const struct bb_sources *sources, struct source *source, const char *path)
{
    char *at = source->text = find_text(sources, path);
    if (at && bb_starts_with(at, BYTE_ORDER_MARK))
        at += strlen(BYTE_ORDER_MARK);
    while (at && *at) {
        bb_vec_push(&source->lines, at);
        char *end = at + strcspn(at, "\r\n");
        at = end + (bb_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
    }
    source->is_stored = bb_alloc(source->lines.count, sizeof *source->is_stored);
    return at ? (size_t)(at - source->text) : 0;
}

static const struct source *source_of(struct bb_sources *sources, uint32_t file, const char *path,
                                      bool is_library)
{
    bool added;
    struct bb_map *files = is_library ? &sources->libraries : &sources->users;
    if (is_library && sources->library_bytes > KEPT_LIBRARY_BYTES && !bb_map_find(files, &file)) {
        unload(files);
        sources->library_bytes = 0;
    }
    struct source *source = bb_map_put(files, &file, &added);
    size_t size = added ? load(sources, source, path) : 0;
    sources->library_bytes += is_library ? size : 0;
    return source;
}

static const char *line_of(const struct source *source, int line)
{
    return line >= 1 && (size_t)line <= source->lines.count ? source->lines.items[line - 1] : NULL;
}

void bb_source_store(struct bb_catalog *catalog, uint32_t file, const char *path, int line)
{
    bool is_library = bb_path_is_library(path);
    const struct source *source = source_of(catalog->sources, file, path, is_library);
    if (!line_of(source, line))
        return;
    int context = is_library ? 0 : CONTEXT;
    for (int at = line - context; at <= line + context; at++) {
        const char *text = line_of(source, at);
        if (!text || source->is_stored[at - 1])
            continue;
        source->is_stored[at - 1] = true;
        BB_AUTO_FREE char *start = bb_format("%.*s", LONGEST_LINE, text);
        bb_writer_put(catalog->writer, BB_ROW_SOURCE_LINE, BB_NUMBER(file), BB_NUMBER(at),
                      BB_TEXT(start));
    }
}

struct block {
    const char *keyword;
    const char *separator; /* Follows its name in a qualified one; NULL if it has none. */
};

static const struct block *block_opened_by(const char *statement)
{
    static const struct block blocks[] = {
        { "class ", "." },  { "def ", ".<locals>." }, { "async def ", ".<locals>." },
        { "if ", NULL },    { "elif ", NULL },        { "else:", NULL },
        { "for ", NULL },   { "while ", NULL },       { "with ", NULL },
        { "try:", NULL },   { "except", NULL },       { "finally:", NULL },
        { "match ", NULL }, { "case ", NULL },        { "async ", NULL },
    };
    for (size_t i = 0; i < BB_COUNT(blocks); i++)
        if (bb_starts_with(statement, blocks[i].keyword))
            return &blocks[i];
    return NULL;
}

char *bb_source_qualify(struct bb_catalog *catalog, uint32_t file, const char *path, int line,
                        const char *name)
{
    const struct source *source = source_of(catalog->sources, file, path, bb_path_is_library(path));
    char *qualified = bb_strdup(name);
    const char *text = line_of(source, line);
    size_t indent = text && strcmp(name, "<module>") != 0 ? strspn(text, BLANKS) : 0;
    while (indent > 0 && (text = line_of(source, --line))) {
        size_t its_indent = strspn(text, BLANKS);
        const struct block *block = its_indent < indent ? block_opened_by(text + its_indent) : NULL;
        if (block)
            indent = its_indent;
        if (!block || !block->separator)
            continue;
        const char *outer = text + its_indent + strlen(block->keyword);
        outer += strspn(outer, BLANKS);
        BB_AUTO_FREE char *inner = qualified;
        qualified =
            bb_format("%.*s%s%s", (int)strcspn(outer, BLANKS "(:"), outer, block->separator, inner);
    }
    return qualified;
}
