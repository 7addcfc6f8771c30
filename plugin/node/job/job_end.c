/* job-end: the epilog, which runs however the job ended, and may take its time. */
#include "lib/slurm/client.h"
#include "lib/util/text.h"
#include "plugin/node/commands.h"
#include "plugin/node/job/hold.h"
#include "plugin/node/job/namespace.h"
#include "plugin/node/job/send.h"
#include "plugin/node/supervise.h"

int sr_job_end(const struct sr_call *call, struct sr_error *err)
{
    const struct sr_config *config = call->config;
    struct sr_error cause;
    SR_RUN struct sr_run run = {0};
    SR_FREE char *lock = sr_format(SR_RUNS_DIR "/%u.lock", call->job_id);
    if (lock)
        unlink(lock);
    sr_namespace_remove(call->job_id);
    sr_discard_expired_holds();
    if (sr_run_load_job(call->job_id, &run, err) < 0)
        return errno == ENOENT ? sr_run_remove(&run, err) : -1;
    struct sr_sending sending = {config, &run, SR_AFTER_JOB};
    int64_t retry = sr_run_has_flag(&run, SR_GAVE_UP_FLAG) ? 0 : config->node.deliver_retry;
    if (sr_supervise_with_retries(sr_send_home, &sending, sr_usual_supervision(config, 0), retry,
                                  &cause) == 0)
        return sr_run_remove(&run, err);
    sr_slurm_start();
    return sr_hold_output(config, &run, cause.text, err);
}
