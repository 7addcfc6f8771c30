#include "plugin/node/health/retire.h"

#include "lib/power/failover.h"
#include "lib/slurm/client.h"
#include "lib/slurm/node.h"
#include "lib/slurm/retire.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "plugin/node/base/supervise.h"
#include "plugin/node/health/checks.h"
#include "plugin/node/job/hold.h"

#define UNHEALTHY "sregion: unhealthy: "
#define UNATTENDED "not drained yet, since held output waits for the job that will keep the VM"

enum {
    MAX_CAUSE = 400,
    BOOT_RETRY_SECONDS = 120,
    LEAVE_POLL_MS = 2000,
};

struct verdict {
    const struct sr_self_config *self;
    const struct sr_region *region;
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
    /* Suspend finishes the move. A --no-requeue job survives it, since it has not begun. */
    const struct sr_strv self = {(char *[]){verdict->self->name, NULL}, 1};
    const struct sr_node place = {.name = verdict->self->name, .region = verdict->region};
    if (sr_give_back_with_jobs(&(struct sr_failover){.place = &place, .nodes = &self},
                               verdict->reason, sr_after_prefix(verdict->reason, "sregion: "),
                               err) < 0)
        sr_log(LOG_WARNING, "%s", err->text);
    /* That passes over a node that is up, as after a reboot. */
    in_service = sr_slurm_node_is_in_service(verdict->self->name, err);
    return in_service <= 0 ? in_service
                           : sr_slurm_node_give_back(verdict->self->name, verdict->reason, err);
}

static bool is_drained_as_unhealthy(const struct sr_slurm_node *node)
{
    return node->phase == SR_PHASE_UP && node->is_draining &&
           sr_after_prefix(node->reason, UNHEALTHY);
}

/* Slurm never forgets a request to power down, and would act on it if a reboot ended the job that
 * keeps some output. So it is made only when there is none. An admin may resume us meanwhile. */
static int power_down_when_empty(const char *name, struct sr_error *err)
{
    for (struct sr_slurm_node node;; sr_sleep_ms(LEAVE_POLL_MS)) {
        if (sr_slurm_node_load(name, &node, err) < 0)
            return -1;
        if (!is_drained_as_unhealthy(&node))
            return 0;
        if (!sr_has_runs())
            return sr_slurm_node_retire(name, SR_DRAIN_AND_POWER_DOWN, node.reason, err);
    }
}

/* A drained node would never start the job that keeps its held output. An epilog sets output aside
 * before it looks for a drain, and we look for such output after we drain, so one sees the other.
 */
static int drain(const char *name, const char *reason, struct sr_error *err)
{
    if (sr_has_unattended_hold())
        return sr_fail(err, UNATTENDED);
    if (sr_slurm_node_retire(name, SR_DRAIN, reason, err) < 0)
        return -1;
    if (sr_has_unattended_hold())
        return sr_slurm_node_retire(name, SR_UNDRAIN, NULL, err) < 0 ? -1
                                                                     : sr_fail(err, UNATTENDED);
    sr_log(LOG_INFO, "drained; the VM goes when its jobs have ended and their output is settled");
    return 0;
}

static int leave_in_time(void *context, struct sr_error *err)
{
    const struct verdict *verdict = context;
    const char *name = verdict->self->name;
    sr_slurm_start();
    int in_service = sr_slurm_node_is_in_service(name, err);
    if (in_service < 0 || (in_service && drain(name, verdict->reason, err) < 0))
        return -1;
    return power_down_when_empty(name, err);
}

static int undrain(void *context, struct sr_error *err)
{
    const struct sr_self_config *self = context;
    struct sr_slurm_node node;
    if (sr_slurm_start_bare(self->controller, err) < 0 ||
        sr_slurm_node_load(self->name, &node, err) < 0)
        return -1;
    return is_drained_as_unhealthy(&node) ? sr_slurm_node_retire(self->name, SR_UNDRAIN, NULL, err)
                                          : 0;
}

/* In a child, because libslurm exits if it dislikes its settings. */
static void tell_slurm(sr_work *work, const void *context, int64_t retry_seconds)
{
    struct sr_error err;
    if (sr_supervise_with_retries(work, (void *)context,
                                  (struct sr_supervision){.stall_ms = INT64_MAX}, retry_seconds,
                                  &err) < 0)
        sr_log(LOG_WARNING, "%s", err.text);
}

static void report(const struct sr_config *config, sr_work *leave, int64_t retry_seconds,
                   const struct sr_error *cause)
{
    SR_FREE char *text = sr_format(UNHEALTHY "%.*s", MAX_CAUSE, cause->text);
    SR_FREE char *line = text ? sr_printable(text) : NULL;
    tell_slurm(leave,
               &(struct verdict){&config->self, config->regions, line ?: UNHEALTHY "out of memory"},
               retry_seconds);
}

void sr_lift_own_drain(const struct sr_config *config)
{
    tell_slurm(undrain, &config->self, BOOT_RETRY_SECONDS);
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
        report(config, leave_in_time, 0, &cause);
    }
}
