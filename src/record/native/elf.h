/* An ELF file, mapped for reading. A zeroed image is that of a file with nothing in it.
 *
 * Addresses are the linker's, not those of any process. */
#pragma once

#include "base/vec.h"
#include "record/native/maps.h"

#include <elf.h>
#include <libelf.h>
#include <time.h>

struct bb_range {
    uint64_t start, end;
};

static inline bool bb_range_holds(struct bb_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

struct bb_bytes {
    const uint8_t *data;
    size_t size;
};

struct bb_elf {
    Elf *elf;
    struct bb_bytes file;
    BB_VEC(Elf64_Phdr) segments;  /* The loaded ones, cut to what the file holds. */
    struct bb_range unwind_index; /* .eh_frame_hdr */
    struct bb_range constants;    /* Data that is read-only once it is relocated. */
    ino_t inode;
    struct timespec modified;
    void *copy; /* Holds the file, if that is not mapped. */
};

/* These leave the image zeroed on failure, and keep no descriptor open. */

/* Fails if the file is not `expected`, unless that is NULL. */
bool bb_elf_open(struct bb_elf *image, const char *path, const struct bb_file_id *expected);

/* Takes over `bytes`, which malloc() gave, and frees them on failure too. */
bool bb_elf_open_memory(struct bb_elf *image, void *bytes, size_t size);

/* Our own, which is that of every 64-bit process on this kernel. */
bool bb_elf_open_vdso(struct bb_elf *image);

/* The file that holds the symbols and DWARF that were stripped from `stripped`, in our root or
 * else in that of `pid`. */
bool bb_elf_open_debug_file(struct bb_elf *image, const struct bb_elf *stripped, pid_t pid);

void bb_elf_close(struct bb_elf *image);

/* Whether the file at `path` is still the image's own, but has been written to since. */
bool bb_elf_is_outdated(const struct bb_elf *image, const char *path);

/* Gives back the pages that were read, which count as our memory. Pointers stay valid. */
void bb_elf_release_pages(const struct bb_elf *image);

/* The address of the code at this offset in the file, or 0. */
uint64_t bb_elf_code_address(const struct bb_elf *image, uint64_t offset);

/* From the address to the end of its segment; empty unless that has all the PF_* `flags`. */
struct bb_bytes bb_elf_at(const struct bb_elf *image, uint64_t address, uint32_t flags);

/* The first section of this type, or NULL. */
Elf_Scn *bb_elf_section(const struct bb_elf *image, uint32_t type);

/* From the last function with unwind information that starts at or before the address, to the next
 * one. It may end before the address. Empty if there is none. */
struct bb_range bb_elf_function_near(const struct bb_elf *image, uint64_t address);
