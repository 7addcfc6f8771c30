/* What a job has written to its mounts must reach them, or the job must not look successful. */
#pragma once

#include "node/run/run.h"

/* Whether the job's end depends on this node's mounts. */
bool sr_uploads_matter(const struct sr_config *config, const struct sr_run *run);

/* Whether a FUSE daemon has files yet to upload, or is gone. Asks no server. */
bool sr_uploads_are_pending(const struct sr_config *config, const struct sr_run *run);

/* Fails the job if one of its FUSE daemons has died, and returns whether one has. */
bool sr_guard_daemons(const struct sr_config *config, const struct sr_run *run);

/* Waits until the servers have all that was written, for as long as that makes progress. It ends no
 * mount. With `leaves_to_others`, another step that still runs, and may have files open, does that
 * later. The wait stops with the job `job_id`, unless that is 0. Returns as sr_supervise() does. */
int sr_uploads_finish(const struct sr_config *config, const struct sr_run *run,
                      bool leaves_to_others, uint32_t job_id, struct sr_error *err);
