/* Learns which files a job only appends to, and from what size.
 *
 * Nothing on disk tells `>>` from `>`, or a task's own line from a sibling's equal one. So each
 * open in the job's tree waits for us, through fanotify, and we look at its flags. */
#pragma once

#include "plugin/node/job/run.h"

/* Returns a descriptor. From now on the job's opens wait for sr_append_watch_run(), or until the
 * descriptor is closed. */
int sr_append_watch_start(const struct sr_run *run, struct sr_error *err);

/* Returns only on failure. */
int sr_append_watch_run(const struct sr_run *run, int watch, struct sr_error *err);
