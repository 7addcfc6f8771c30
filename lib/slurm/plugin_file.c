/* Reads the symbol plugin_version out of a plugin's ELF file. */
#include "lib/slurm/plugin_file.h"

#include <link.h>

#include "lib/util/cleanup.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

#define SYMBOL "plugin_version"

enum { MAX_PLUGIN_BYTES = 64 << 20 };

struct object {
    const char *bytes;
    size_t length;
    ElfW(Ehdr) header;
};

/* False if that is not all within the file. */
static bool copy(const struct object *object, uint64_t base, uint64_t offset, void *to, size_t size)
{
    if (base > object->length || offset > object->length - base ||
        size > object->length - base - offset)
        return false;
    memcpy(to, object->bytes + base + offset, size);
    return true;
}

static bool read_section(const struct object *object, size_t index, ElfW(Shdr) * section)
{
    return index < object->header.e_shnum &&
           copy(object, object->header.e_shoff, index * sizeof(*section), section,
                sizeof(*section));
}

static bool find_version(const struct object *object, const ElfW(Shdr) * symbols, uint32_t *version)
{
    ElfW(Shdr) names, data;
    ElfW(Sym) symbol;
    char name[sizeof(SYMBOL)];
    if (!read_section(object, symbols->sh_link, &names))
        return false;
    for (uint64_t at = 0;
         at < symbols->sh_size && copy(object, symbols->sh_offset, at, &symbol, sizeof(symbol));
         at += sizeof(symbol))
        if (copy(object, names.sh_offset, symbol.st_name, name, sizeof(name)) &&
            memcmp(name, SYMBOL, sizeof(name)) == 0)
            return symbol.st_shndx != SHN_UNDEF && read_section(object, symbol.st_shndx, &data) &&
                   copy(object, data.sh_offset, symbol.st_value - data.sh_addr, version,
                        sizeof(*version));
    return false;
}

int sr_slurm_plugin_version(const char *path, uint32_t *version, struct sr_error *err)
{
    struct object object = {0};
    SR_FREE char *bytes = sr_file_read(path, MAX_PLUGIN_BYTES, &object.length, err);
    if (!(object.bytes = bytes))
        return -1;
    bool is_elf = copy(&object, 0, 0, &object.header, sizeof(object.header)) &&
                  memcmp(object.header.e_ident, ELFMAG, SELFMAG) == 0;
    ElfW(Shdr) section;
    for (size_t i = 0; is_elf && read_section(&object, i, &section); i++)
        if (section.sh_type == SHT_DYNSYM && find_version(&object, &section, version))
            return 0;
    return sr_fail(err, "\"%s\" is not a Slurm plugin", path);
}
