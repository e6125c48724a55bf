#include "record/native/elf.h"

#include "base/fd.h"
#include "record/native/truncation.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

static bool read_headers(struct bb_elf *image)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(image->elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    image->file.data = (const uint8_t *)elf_rawfile(image->elf, &image->file.size);
    GElf_Phdr segment;
    for (int i = 0; image->file.data && gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_offset >= image->file.size)
            continue;
        segment.p_filesz = BB_MIN(segment.p_filesz, image->file.size - segment.p_offset);
        struct bb_range range = { segment.p_vaddr, segment.p_vaddr + segment.p_filesz };
        if (segment.p_type == PT_LOAD)
            bb_vec_push(&image->segments, segment);
        else if (segment.p_type == PT_GNU_EH_FRAME)
            image->unwind_index = range;
        else if (segment.p_type == PT_GNU_RELRO)
            image->constants = range;
    }
    return image->file.data != NULL;
}

/* Where stat() numbers a file differently, our own maps show how the other process's would. */
static bool is_file(const struct bb_elf *image, const struct stat *status,
                    const struct bb_file_id *expected)
{
    if (status->st_dev == expected->device && status->st_ino == expected->inode)
        return true;
    BB_AUTO_FREE char *maps = bb_maps_read(getpid());
    struct bb_maps_line line;
    for (char *at = maps; bb_maps_next(&at, &line);)
        if (line.start == (uint64_t)image->file.data)
            return line.file.device == expected->device && line.file.inode == expected->inode;
    return false;
}

bool bb_elf_open(struct bb_elf *image, const char *path, const struct bb_file_id *expected)
{
    *image = (struct bb_elf){ 0 };
    struct stat status;
    /* Opening a device or a pipe could block, or have effects. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    BB_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    elf_version(EV_CURRENT);
    image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    image->inode = status.st_ino;
    image->modified = status.st_mtim;
    if (read_headers(image) && (!expected || is_file(image, &status, expected)) &&
        elf_cntl(image->elf, ELF_C_FDDONE) == 0) {
        bb_truncation_guard(image->file.data, image->file.size);
        return true;
    }
    bb_elf_close(image);
    return false;
}

bool bb_elf_open_memory(struct bb_elf *image, void *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    *image = (struct bb_elf){ .elf = elf_memory(bytes, size), .copy = bytes };
    if (read_headers(image))
        return true;
    bb_elf_close(image);
    return false;
}

bool bb_elf_open_vdso(struct bb_elf *image)
{
    *image = (struct bb_elf){ 0 };
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return false;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    /* libelf may write to memory that it is given. */
    return bb_elf_open_memory(image, memcpy(bb_alloc(size, 1), header, size), size);
}

bool bb_elf_open_debug_file(struct bb_elf *image, const struct bb_elf *stripped, pid_t pid)
{
    enum { LONGEST_ID = 64 };
    *image = (struct bb_elf){ 0 };
    const void *id = NULL;
    ssize_t size = stripped->elf ? dwelf_elf_gnu_build_id(stripped->elf, &id) : 0;
    if (size < 2 || size > LONGEST_ID)
        return false;
    char hex[2 * LONGEST_ID + 1];
    for (ssize_t i = 0; i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
    BB_AUTO_FREE char *path = bb_format("/usr/lib/debug/.build-id/%.2s/%s.debug", hex, hex + 2);
    BB_AUTO_FREE char *in_root = bb_path_in_root(pid, path);
    return bb_elf_open(image, path, NULL) || bb_elf_open(image, in_root, NULL);
}

void bb_elf_close(struct bb_elf *image)
{
    elf_end(image->elf);
    bb_truncation_forget(image->file.data);
    bb_vec_free(&image->segments);
    free(image->copy);
    *image = (struct bb_elf){ 0 };
}

bool bb_elf_is_outdated(const struct bb_elf *image, const char *path)
{
    struct stat status;
    return image->elf && stat(path, &status) == 0 && status.st_ino == image->inode &&
           ((size_t)status.st_size != image->file.size ||
            status.st_mtim.tv_sec != image->modified.tv_sec ||
            status.st_mtim.tv_nsec != image->modified.tv_nsec);
}

void bb_elf_release_pages(const struct bb_elf *image)
{
    /* Where libelf cannot map a file it reads it into the heap, which is never page-aligned. */
    if (image->elf && !image->copy)
        madvise((void *)image->file.data, image->file.size, MADV_DONTNEED);
}

uint64_t bb_elf_code_address(const struct bb_elf *image, uint64_t offset)
{
    bb_each(segment, &image->segments)
        if (segment->p_flags & PF_X && offset - segment->p_offset < segment->p_filesz)
            return segment->p_vaddr + (offset - segment->p_offset);
    return 0;
}

struct bb_bytes bb_elf_at(const struct bb_elf *image, uint64_t address, uint32_t flags)
{
    bb_each(segment, &image->segments) {
        uint64_t skipped = address - segment->p_vaddr;
        if (skipped < segment->p_filesz && (segment->p_flags & flags) == flags)
            return (struct bb_bytes){ image->file.data + segment->p_offset + skipped,
                                      segment->p_filesz - skipped };
    }
    return (struct bb_bytes){ 0 };
}

Elf_Scn *bb_elf_section(const struct bb_elf *image, uint32_t type)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return section;
    return NULL;
}

/* .eh_frame_hdr, in the one encoding that linkers use. libdw searches it too, but does not tell
 * where the function starts. */
struct __attribute__((packed)) unwind_index {
    uint8_t version, frames_encoding, count_encoding, entry_encoding;
    int32_t frames;
    uint32_t count;
    struct __attribute__((packed)) unwind_entry {
        int32_t function, frame; /* From the start of the index. */
    } entries[];
};

struct bb_range bb_elf_function_near(const struct bb_elf *image, uint64_t address)
{
    uint64_t base = image->unwind_index.start;
    struct bb_bytes bytes = bb_elf_at(image, base, 0);
    const struct unwind_index *index = (const void *)bytes.data;
    if (bytes.size < sizeof *index || index->version != 1 ||
        index->count_encoding != DW_EH_PE_udata4 ||
        index->entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        index->count > (bytes.size - sizeof *index) / sizeof *index->entries)
        return (struct bb_range){ 0 };

    struct {
        const struct unwind_entry *items;
        size_t count;
    } table = { index->entries, index->count };
    size_t next = bb_vec_search(entry, &table, base + entry->function > address);
    if (next == 0)
        return (struct bb_range){ 0 };
    uint64_t start = base + table.items[next - 1].function;
    return (struct bb_range){ start, next < table.count
                                         ? base + table.items[next].function
                                         : start + bb_elf_at(image, start, PF_X).size };
}
