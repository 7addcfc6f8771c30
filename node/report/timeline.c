/* Builds a job's events, and hands them to the step server. Where there is none, a detached
 * process sends them to slurmctld. */
#include "node/report/timeline.h"

#include <inttypes.h>
#include <limits.h>

#include "lib/slurm/client.h"
#include "lib/slurm/event.h"
#include "lib/util/cgroups.h"
#include "lib/util/detach.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/process/program.h"
#include "node/report/node_name.h"
#include "node/report/outbox.h"

#define REPORTER_FLAG "teller"

enum { TIMEOUT_SECONDS = 60 };

struct report {
    uint32_t job_id;
    uid_t uid;
    struct sr_event *events;
    size_t count;
    bool is_routine;        /* it may wait for others */
    const char *controller; /* where slurmd has yet to fetch Slurm's settings */
};

/* The job that holds output may end right after its report. */
static void leave_step(void)
{
    struct sr_error ignored;
    sr_leave_cgroups(&ignored);
}

static void send_detached(const struct report *report, size_t first)
{
    struct sr_error err;
    if (!sr_detach_after(leave_step, TIMEOUT_SECONDS))
        return;
    sr_log_to_file(SR_NODE_LOG, &err);
    if (!report->controller || sr_slurm_start_bare(report->controller, &err) < 0)
        sr_slurm_start();
    for (size_t i = first; i < report->count; i++)
        if (sr_event_send(&report->events[i], &err) < 0)
            sr_log(LOG_WARNING, "job %u: %s; it was \"%s\"", report->job_id, err.text,
                   report->events[i].kind);
    _exit(EXIT_SUCCESS);
}

static void send_later(struct report report)
{
    const char *node = sr_node_name();
    for (struct sr_event *event = report.events; event < report.events + report.count; event++) {
        event->job = report.job_id;
        event->has_uid = true;
        event->uid = report.uid;
        event->node = node;
    }
    size_t taken = 0;
    while (taken < report.count && sr_outbox_put(&report.events[taken], !report.is_routine))
        taken++;
    if (taken < report.count)
        send_detached(&report, taken);
}

static void tell(const struct sr_run *run, struct sr_event *events, size_t count)
{
    if (run->node_count == 1 || sr_run_has_flag(run, REPORTER_FLAG))
        send_later((struct report){run->job_id, run->user.uid, events, count, .is_routine = true});
}

void sr_timeline_choose_reporter(const struct sr_config *config, const struct sr_job *job,
                                 const struct sr_run *run)
{
    struct sr_error ignored;
    SR_STRV struct sr_strv nodes = {0};
    if (run->node_count > 1 && sr_slurm_expand_hosts(job->nodes, &nodes, &ignored) == 0 &&
        nodes.count && sr_equal(nodes.items[0], config->self.name))
        sr_run_raise_flag(run, REPORTER_FLAG);
}

void sr_timeline_mounted(const struct sr_run *run, const struct sr_options *options,
                         int64_t took_ms)
{
    struct sr_event events[2];
    size_t count = 0;
    SR_FREE char *inputs = sr_strv_join(&options->stage_in, ", ");
    if (run->mounts)
        events[count++] =
            (struct sr_event){.kind = SR_EVENT_MOUNTED, .text = run->mounts, .took_ms = took_ms};
    if (options->stage_in.count)
        events[count++] = (struct sr_event){.kind = SR_EVENT_STAGING_IN, .text = inputs};
    tell(run, events, count);
}

void sr_timeline_prepared(const struct sr_run *run, int64_t took_ms)
{
    struct sr_event event = {
        .kind = SR_EVENT_PREPARED, .text = sr_workdir_mode_names[run->mode], .took_ms = took_ms};
    tell(run, &event, 1);
}

void sr_timeline_sent_home(const struct sr_run *run, int64_t files, int64_t bytes, int64_t took_ms,
                           const char *why_through, const char *route)
{
    SR_FREE char *text =
        sr_format("%" PRId64 " file%s, %" PRId64 " bytes%s%s%s%s%s", files, files == 1 ? "" : "s",
                  bytes, *why_through ? " (written through: " : "", why_through,
                  *why_through ? ")" : "", route ? ", " : "", route ?: "");
    tell(run, &(struct sr_event){.kind = SR_EVENT_SENT_HOME, .text = text, .took_ms = took_ms}, 1);
}

void sr_timeline_hold(const struct sr_run *run, const char *kind, const char *text)
{
    struct sr_event event = {.kind = kind, .text = text};
    send_later((struct report){run->job_id, run->user.uid, &event, .count = 1});
}

void sr_timeline_reboot(const struct sr_config *config, const struct sr_run *run)
{
    struct sr_event event = {.kind = SR_EVENT_HELD, .text = SR_REBOOTED};
    send_later((struct report){run->job_id, run->user.uid, &event, 1,
                               .controller = config->self.controller});
}

void sr_timeline_trouble(uint32_t job_id, uid_t uid, const char *text)
{
    struct sr_event event = {.kind = SR_EVENT_TROUBLE, .text = text};
    send_later((struct report){job_id, uid, &event, .count = 1});
}
