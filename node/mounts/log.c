/* Appends to the node's mount log, and reports a mount's failure to the event history. */
#include "node/mounts/log.h"

#include <fcntl.h>
#include <time.h>

#include "lib/slurm/event.h"
#include "lib/util/log.h"
#include "lib/util/text.h"

void sr_mount_log(const struct sr_run_mount *mount, const char *text)
{
    char stamp[sizeof("2000-01-01T00:00:00Z")];
    struct tm now;
    SR_STRV struct sr_strv lines = {0};
    SR_CLOSE int fd = open(SR_MOUNT_LOG, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0 || sr_strv_split(&lines, text, '\n') < 0 ||
        !strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &now)))
        return;
    sr_strv_foreach (line, &lines) {
        SR_FREE char *printable = *line ? sr_printable(line) : NULL;
        if (printable)
            dprintf(fd, "%s job %s: %s: %s\n", stamp, mount->run->label, mount->name, printable);
    }
}

void sr_mount_report(const struct sr_run_mount *mount, const char *kind, const char *cause,
                     const char *messages)
{
    struct sr_error err;
    const struct sr_config *config = mount->share.config;
    bool has_messages = messages && *messages;
    SR_FREE char *text = sr_format("%s%s%s", cause, has_messages ? SR_EVENT_ADMINS_PART : "",
                                   has_messages ? messages : "");
    const struct sr_event event = {
        .kind = kind,
        .job = mount->run->job_id,
        .has_uid = true,
        .uid = mount->run->user.uid,
        .node = config->self.name,
        .pool = config->pools->section.name,
        .region = mount->share.region,
        .text = text ? text : cause,
    };
    sr_mount_log(mount, cause);
    if (sr_event_send_and_wait(&event, &err) < 0)
        sr_log(LOG_WARNING, "job %s: %s", mount->run->label, err.text);
}
