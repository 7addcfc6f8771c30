#include "lib/slurm/client.h"

#include <stdarg.h>

#include "lib/slurm/version.h"

void sr_slurm_start(void)
{
    slurm_init(NULL);
}

int sr_slurm_fail(struct sr_error *err, const char *format, ...)
{
    struct sr_error action;
    int cause = errno;
    va_list args;
    va_start(args, format);
    vsnprintf(action.text, sizeof(action.text), format, args);
    va_end(args);
    errno = cause;
    return sr_fail(err, "%s: %s", action.text, slurm_strerror(cause));
}

SR_DEFINE_CLEANUP(hostlist_freep, sr_hostlist, slurm_hostlist_destroy)

int sr_slurm_expand_hosts(const char *hostlist, struct sr_strv *names, struct sr_error *err)
{
    SR_CLEANUP(hostlist_freep) sr_hostlist hosts = slurm_hostlist_create(hostlist);
    if (!hosts)
        return sr_fail(err, "\"%s\" is not a list of nodes like htc-westus2-[1-4]", hostlist);
    for (char *name; (name = slurm_hostlist_shift(hosts));)
        if (sr_strv_take(names, name) < 0)
            return sr_fail_memory(err);
    return 0;
}
