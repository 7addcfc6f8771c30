/* The rules of policy.h. A job that nobody watches writes through. */
#include "node/homefs/policy.h"

#include "node/homefs/home.h"

struct sr_watch sr_watch;

bool sr_is_caching(void)
{
    return sr_home.may_cache && !sr_home.is_coherent && sr_watch.scripts && !sr_watch.steps &&
           !sr_watch.has_socket && !sr_watch.is_off;
}

bool sr_spools_appends(void)
{
    return sr_is_caching() || (sr_home.is_nfs && (sr_watch.scripts || sr_watch.steps));
}
