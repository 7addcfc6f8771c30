#include "plugin/node/health/retire.h"

#include "lib/slurm/client.h"
#include "lib/slurm/node.h"
#include "lib/slurm/retire.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "plugin/node/health/checks.h"
#include "plugin/node/job/hold.h"
#include "plugin/node/supervise.h"

#define UNATTENDED "not drained yet, since held output waits for the job that will keep the VM"

enum {
    MAX_CAUSE = 400,
    BOOT_RETRY_SECONDS = 120,
};

struct verdict {
    const struct sr_self_config *self;
    const char *reason;
};

static int give_back(void *context, struct sr_error *err)
{
    const struct verdict *verdict = context;
    if (sr_slurm_start_bare(verdict->self->controller, err) < 0)
        return -1;
    int in_service = sr_slurm_node_is_in_service(verdict->self->name, err);
    if (in_service <= 0)
        return in_service;
    return sr_slurm_node_give_back(verdict->self->name, verdict->reason, err);
}

/* A drained node would never start the job that keeps its held output. An epilog sets output aside
 * before it looks for a drain, and we look for such output after we drain, so one sees the other.
 */
static int drain(void *context, struct sr_error *err)
{
    const struct verdict *verdict = context;
    const char *name = verdict->self->name;
    sr_slurm_start();
    int in_service = sr_slurm_node_is_in_service(name, err);
    if (in_service <= 0)
        return in_service;
    if (sr_has_unattended_hold())
        return sr_fail(err, UNATTENDED);
    if (sr_slurm_node_retire(name, SR_DRAIN, verdict->reason, err) < 0)
        return -1;
    if (sr_has_unattended_hold())
        return sr_slurm_node_retire(name, SR_UNDRAIN, NULL, err) < 0 ? -1
                                                                     : sr_fail(err, UNATTENDED);
    sr_log(LOG_INFO, "drained; the VM goes when its jobs have ended and their output is settled");
    return sr_slurm_node_retire(name, SR_DRAIN_AND_POWER_DOWN, verdict->reason, err);
}

/* In a child, because libslurm exits if it cannot get its settings. */
static void report(const struct sr_config *config, sr_work *leave, int64_t retry_seconds,
                   const struct sr_error *cause)
{
    struct sr_error err;
    SR_FREE char *text = sr_format("sregion: unhealthy: %.*s", MAX_CAUSE, cause->text);
    SR_FREE char *line = text ? sr_printable(text) : NULL;
    struct verdict verdict = {&config->self, line ?: "sregion: unhealthy: out of memory"};
    if (sr_supervise_with_retries(leave, &verdict, (struct sr_supervision){.stall_ms = INT64_MAX},
                                  retry_seconds, &err) < 0)
        sr_log(LOG_WARNING, "%s", err.text);
}

void sr_give_up_at_boot(const struct sr_config *config, const struct sr_error *cause)
{
    report(config, give_back, BOOT_RETRY_SECONDS, cause);
}

void sr_watch_health(const struct sr_config *config)
{
    for (struct sr_error cause;;) {
        sr_sleep_ms(config->node.health_interval * 1000);
        if (sr_health_check(config, SR_IN_SERVICE, &cause) == 0)
            continue;
        sr_log(LOG_ERR, "unhealthy: %s", cause.text);
        report(config, drain, 0, &cause);
    }
}
