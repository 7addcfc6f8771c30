/* Counts GPUs and InfiniBand ports by their attributes in sysfs, so that no vendor's tool is
 * needed. */
#include "node/health/devices.h"

#include <glob.h>

#include "lib/util/cleanup.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

#define NVIDIA "0x10de"
#define AMD "0x1002"
#define DISPLAY_CLASS "0x03"
#define ACCELERATOR_CLASS "0x12"

enum { ATTRIBUTE_LIMIT = 4096 };

static bool starts_with(const char *device, const char *attribute, const char *prefix)
{
    struct sr_error ignored;
    SR_FREE char *path = sr_format("%s/%s", device, attribute);
    SR_FREE char *text = path ? sr_file_read(path, ATTRIBUTE_LIMIT, NULL, &ignored) : NULL;
    return text && sr_after_prefix(text, prefix);
}

static int64_t count_matches(const char *pattern, bool (*counts)(const char *device))
{
    SR_CLEANUP(globfree) glob_t found = {0};
    int64_t count = 0;
    if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
        return 0;
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += counts(found.gl_pathv[i]);
    return count;
}

/* The vendor rules out the console's adapter, and the class rules out NVLink's switches. */
static bool is_gpu(const char *device)
{
    SR_FREE char *driver = sr_format("%s/driver", device);
    return (starts_with(device, "vendor", NVIDIA) || starts_with(device, "vendor", AMD)) &&
           (starts_with(device, "class", DISPLAY_CLASS) ||
            starts_with(device, "class", ACCELERATOR_CLASS)) &&
           driver && access(driver, F_OK) == 0;
}

/* The NIC of accelerated networking is listed there too, as Ethernet. */
static bool is_active_port(const char *port)
{
    return starts_with(port, "link_layer", "InfiniBand") && starts_with(port, "state", "4: ACTIVE");
}

int64_t sr_count_gpus(void)
{
    return count_matches("/sys/bus/pci/devices/*", is_gpu);
}

int64_t sr_count_infiniband(void)
{
    return count_matches("/sys/class/infiniband/*/ports/1", is_active_port);
}
