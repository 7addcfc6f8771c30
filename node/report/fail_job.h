/* Fails a job that is still running, as when it has filled the disk or lost a mount. */
#pragma once

#include "node/run/run.h"

/* Ends the job as FAILED, unless this node has done so. `cause`, if any, goes to its Comment. */
void sr_fail_job_once(const struct sr_run *run, int status, const char *cause);
