/* Reads a size's name as FAMILY, vCPUs, letters for its features, and a version. */
#include "lib/azure/rules/size_name.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "lib/util/cleanup.h"
#include "lib/util/text.h"

#define DIGITS "0123456789"

/* `traits` is what follows the number, as "ads_v5". Most sizes tell nothing for certain: some B
 * sizes with a version are seen as spot, and Dasv4, H, L and N have disks without a "d". */
static void read_lacks(const char *text, const char *traits, struct sr_size_name *size)
{
    const char *series = text + strcspn(text, "_");
    const char *suffix = strcasestr(traits, "_v");
    long version = suffix ? strtol(suffix + 2, NULL, 10) : 1;
    size_t length = strcspn(traits, "_");
    int letter = strcspn(series, DIGITS) == 2 ? toupper((unsigned char)series[1]) : 0;
    long first_diskless = letter == 'F' ? 6 : strcspn(traits, "aA") < length ? 5 : 4;
    size->lacks_spot = (letter == 'B' && !suffix) || strcasestr(traits, "_Promo");
    size->lacks_local_disk = (letter == 'D' || letter == 'E' || letter == 'F') &&
                             version >= first_diskless && strcspn(traits, "dD") >= length;
}

static bool has_amd_gpus(const char *name)
{
    static const char *const marks[] = {"_MI3", "_V620", "_V710"};
    for (size_t i = 0; i < SR_COUNT(marks); i++)
        if (strcasestr(name, marks[i]))
            return true;
    return strcasestr(name, "_NV") && strcasestr(name, "as_v4");
}

struct sr_size_name sr_azure_size_name_parse(const char *name)
{
    char *rest;
    const char *number = name + strcspn(name, DIGITS);
    const char *traits = number + strspn(number, DIGITS "-");
    struct sr_size_name size = {.billed_cpus = strtol(number, &rest, 10),
                                .has_rdma = strcspn(traits, "rR") < strcspn(traits, "_"),
                                .has_amd_gpus = has_amd_gpus(name)};
    size.cpus = *rest == '-' ? strtol(rest + 1, NULL, 10) : size.billed_cpus;
    read_lacks(name, traits, &size);
    return size;
}

const char *sr_azure_size_short_name(const char *name)
{
    return sr_after_prefix(name, "Standard_") ?: name;
}
