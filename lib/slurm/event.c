#include "lib/slurm/event.h"

#include <inttypes.h>

#include "lib/slurm/client.h"
#include "lib/slurm/version.h"
#include "lib/util/text.h"

/* libslurm exports this, and slurm.h says to use it, but does not declare it. */
void slurm_free_will_run_response_msg(will_run_response_msg_t *answer);

static int add_text(struct sr_strv *fields, const char *name, const char *text)
{
    if (!text)
        return 0;
    /* One byte over, so that the history sees where a character was cut. */
    return sr_strv_take(fields,
                        sr_format(SR_EVENT_PREFIX "%s=%.*s", name, SR_MAX_EVENT_TEXT + 1, text));
}

static int add_number(struct sr_strv *fields, const char *name, uint32_t number)
{
    return sr_strv_take(fields, sr_format(SR_EVENT_PREFIX "%s=%" PRIu32, name, number));
}

int sr_event_report(const struct sr_event *event, struct sr_error *err)
{
    SR_STRV struct sr_strv fields = {0};
    if (add_text(&fields, "kind", event->kind) < 0 || add_number(&fields, "job", event->job) < 0 ||
        (event->has_uid && add_number(&fields, "uid", event->uid) < 0) ||
        add_text(&fields, "node", event->node) < 0 || add_text(&fields, "pool", event->pool) < 0 ||
        add_text(&fields, "region", event->region) < 0 ||
        add_text(&fields, "text", event->text) < 0)
        return sr_fail_memory(err);
    job_desc_msg_t request;
    slurm_init_job_desc_msg(&request);
    request.name = (char *)"sregion-event";
    request.alloc_node = (char *)(event->node ?: "sregion");
    request.user_id = getuid();
    request.group_id = getgid();
    request.time_limit = 1; /* for job_submit/require_timelimit, if that comes first */
    request.spank_job_env = fields.items;
    request.spank_job_env_size = fields.count;
    will_run_response_msg_t *answer = NULL;
    if (slurm_job_will_run2(&request, &answer) == SLURM_SUCCESS) {
        slurm_free_will_run_response_msg(answer);
        return sr_fail(err, "cannot record an event: slurmctld does not run job_submit/sregion");
    }
    return errno == SR_EVENT_RECORDED ? 0 : sr_slurm_fail(err, "cannot record an event");
}
