/* A binary's function symbols, by address. A zeroed table is empty. */
#pragma once

#include "record/native/elf.h"

struct bb_symbols {
    Elf_Data *table;
    struct bb_bytes names;
    BB_VEC(struct bb_symbol_place) places;
};

struct bb_symbol {
    struct bb_range extent;
    const char *name; /* As the linker has it. Points into the image. */
};

/* Reads the section of this type, SHT_SYMTAB or SHT_DYNSYM. False, leaving the table empty, if
 * there is none. The image must outlive the table. */
bool bb_symbols_init(struct bb_symbols *symbols, const struct bb_elf *image, uint32_t type);
void bb_symbols_deinit(struct bb_symbols *symbols);

/* The symbol whose extent holds the address, under its most public name. One that has no size, as
 * is common in assembly, holds only its first byte. */
bool bb_symbols_find(const struct bb_symbols *symbols, uint64_t address, struct bb_symbol *out);

/* The address of the writable variable of that name and size, local or not; or 0. Sorts
 * nothing. */
uint64_t bb_symbols_find_variable(const struct bb_elf *image, const char *name, size_t size);

/* The address of what the binary exports by that name, or 0. One that is linked statically exports
 * nothing, so its own symbols count. */
uint64_t bb_symbols_find_global(const struct bb_elf *image, const char *name);

/* Demangled, without parameters or what compilers and linkers append. The caller frees it. */
__attribute__((returns_nonnull)) char *bb_symbol_readable(const char *name);
