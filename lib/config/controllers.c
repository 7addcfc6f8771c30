/* Compares lists of controller ids. An id without an address matches one that has any. */
#include "lib/config/controllers.h"

#include <string.h>
#include <sys/param.h>

/* Each ends at a comma or with its text. */
static bool is_same(const char *a, const char *b)
{
    size_t host = strcspn(a, "/,");
    if (host != strcspn(b, "/,") || strncasecmp(a, b, host) != 0)
        return false;
    return a[host] != '/' || b[host] != '/' ||
           strncasecmp(a, b, MAX(strcspn(a, ","), strcspn(b, ","))) == 0;
}

static const char *next_id(const char *id)
{
    const char *comma = strchr(id, ',');
    return comma ? comma + 1 : NULL;
}

static bool have_one_in_common(const char *ids, const char *others)
{
    for (const char *id = ids; id; id = next_id(id))
        for (const char *other = others; other; other = next_id(other))
            if (is_same(id, other))
                return true;
    return false;
}

bool sr_is_our_controller(const struct sr_cluster_config *cluster, const char *ids)
{
    sr_strv_foreach (former, &cluster->former_controllers)
        if (have_one_in_common(former, ids))
            return true;
    return !cluster->controller_ids || have_one_in_common(cluster->controller_ids, ids);
}
