#include "record/native/symbols.h"

#include "base/text.h"
#include "record/native/demangle.h"

#include <gelf.h>

/* Eight bytes each, since PyTorch has half a million. No code model reaches past 4 GiB. */
struct bb_symbol_place {
    uint32_t address;
    uint32_t index;
};

/* A stable radix sort, since qsort() takes a tenth of a second over PyTorch's. */
static void sort_by_address(struct bb_symbol_place *places, size_t count)
{
    BB_AUTO_FREE struct bb_symbol_place *spare = bb_alloc(count, sizeof *spare);
    for (size_t pass = 0; pass < sizeof places->address; pass++) {
        const struct bb_symbol_place *from = pass % 2 ? spare : places;
        struct bb_symbol_place *to = pass % 2 ? places : spare;
        size_t shift = 8 * pass, starts[UINT8_MAX + 2] = { 0 };
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(from[i].address >> shift) + 1]++;
        for (size_t digit = 1; digit <= UINT8_MAX; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(uint8_t)(from[i].address >> shift)]++] = from[i];
    }
}

static bool is_function(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_assembly = type == STT_NOTYPE && symbol->st_size > 0;
    return (type == STT_FUNC || type == STT_GNU_IFUNC || is_assembly) &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_name != 0;
}

static bool open_table(struct bb_symbols *symbols, const struct bb_elf *image, uint32_t type)
{
    *symbols = (struct bb_symbols){ 0 };
    Elf_Scn *section = bb_elf_section(image, type);
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return false;
    Elf_Data *table = elf_getdata(section, NULL);
    Elf_Data *names = elf_getdata(elf_getscn(image->elf, header.sh_link), NULL);
    if (!table || !names || !names->d_buf)
        return false;
    symbols->table = table;
    symbols->names = (struct bb_bytes){ names->d_buf, names->d_size };
    return true;
}

bool bb_symbols_init(struct bb_symbols *symbols, const struct bb_elf *image, uint32_t type)
{
    if (!open_table(symbols, image, type))
        return false;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols->table, i, &symbol); i++)
        if (is_function(&symbol) && symbol.st_value <= UINT32_MAX)
            bb_vec_push(&symbols->places, (struct bb_symbol_place){ symbol.st_value, i });
    sort_by_address(symbols->places.items, symbols->places.count);
    bb_elf_release_pages(image);
    return true;
}

void bb_symbols_deinit(struct bb_symbols *symbols)
{
    bb_vec_free(&symbols->places);
}

static const char *name_of(const struct bb_symbols *symbols, const GElf_Sym *symbol)
{
    if (symbol->st_name >= symbols->names.size)
        return NULL;
    const char *name = (const char *)symbols->names.data + symbol->st_name;
    return memchr(name, '\0', symbols->names.size - symbol->st_name) && name[0] ? name : NULL;
}

/* C++ libraries have constants by the ten thousand, whose names lie all over a large table. */
static bool is_variable(const struct bb_elf *image, const GElf_Sym *symbol, size_t size)
{
    return GELF_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size == size &&
           !bb_range_holds(image->constants, symbol->st_value);
}

/* Of a variable of `size` bytes, or of anything if that is 0. */
static uint64_t find_by_name(const struct bb_elf *image, uint32_t table, const char *name,
                             size_t size)
{
    struct bb_symbols symbols;
    if (!open_table(&symbols, image, table))
        return 0;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols.table, i, &symbol); i++) {
        if (symbol.st_shndx == SHN_UNDEF || (size && !is_variable(image, &symbol, size)))
            continue;
        const char *found = name_of(&symbols, &symbol);
        if (found && strcmp(found, name) == 0)
            return symbol.st_value;
    }
    return 0;
}

uint64_t bb_symbols_find_variable(const struct bb_elf *image, const char *name, size_t size)
{
    bool has_all = bb_elf_section(image, SHT_SYMTAB);
    return find_by_name(image, has_all ? SHT_SYMTAB : SHT_DYNSYM, name, size);
}

uint64_t bb_symbols_find_global(const struct bb_elf *image, const char *name)
{
    uint64_t address = find_by_name(image, SHT_DYNSYM, name, 0);
    return address ? address : find_by_name(image, SHT_SYMTAB, name, 0);
}

/* Lowest for the alias that a programmer would have written: `read`, not `__libc_read`. */
static uint64_t obscurity(const GElf_Sym *symbol, const char *name)
{
    uint64_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
    return strspn(name, "_") << 33 | is_local << 32 | strcspn(name, "@");
}

bool bb_symbols_find(const struct bb_symbols *symbols, uint64_t address, struct bb_symbol *out)
{
    /* Identical functions are folded into one, which may then have thousands of names. */
    enum { MOST_ALIASES = 16 };
    const struct bb_symbol_place *places = symbols->places.items;
    size_t end = bb_vec_search(place, &symbols->places, place->address > address);
    uint64_t least = UINT64_MAX;
    for (size_t i = end; i > 0 && end - i < MOST_ALIASES; i--) {
        GElf_Sym symbol;
        if (places[i - 1].address != places[end - 1].address ||
            !gelf_getsym(symbols->table, (int)places[i - 1].index, &symbol))
            break;
        struct bb_range extent = { symbol.st_value, symbol.st_value + BB_MAX(symbol.st_size, 1) };
        const char *name = bb_range_holds(extent, address) ? name_of(symbols, &symbol) : NULL;
        if (name && obscurity(&symbol, name) <= least) {
            least = obscurity(&symbol, name);
            *out = (struct bb_symbol){ extent, name };
        }
    }
    return least != UINT64_MAX;
}

/* By name, and not at the first dot, since Go's and Rust's names have dots of their own. */
static void drop_suffixes(char *name)
{
    static const char *const suffixes[] = { "@",     ".isra.",     ".part.",      ".constprop.",
                                            ".cold", ".lto_priv.", ".localalias", ".llvm.",
                                            ".warm", ".org.",      ".__uniq.",    ".specialized." };
    for (size_t i = 0; i < BB_COUNT(suffixes); i++) {
        char *suffix = strstr(name, suffixes[i]);
        if (!suffix || suffix == name)
            continue;
        char next = suffix[strlen(suffixes[i])];
        if (i == 0 || bb_ends_with(suffixes[i], ".") || next == '.' || next == '\0')
            *suffix = '\0';
    }
}

char *bb_symbol_readable(const char *name)
{
    BB_AUTO_FREE char *plain = bb_strdup(name);
    drop_suffixes(plain);
    return bb_demangle(plain, false);
}
