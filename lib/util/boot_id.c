/* Reads the boot id, once for each process. */
#include "lib/util/boot_id.h"

#include <string.h>

#include "lib/util/file.h"

const char *sr_boot_id(void)
{
    static char *id;
    struct sr_error ignored;
    if (!id && (id = sr_file_read("/proc/sys/kernel/random/boot_id", 64, NULL, &ignored)))
        id[strcspn(id, "\n")] = '\0';
    return id;
}
