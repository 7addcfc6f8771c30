/* How root on a node adds to the event history on the controller, with no daemon of ours. */
#pragma once

#include "lib/state/event.h"
#include "lib/util/error.h"

/* An event travels as a test submission, whose SPANK environment holds "PREFIXFIELD=VALUE". The
 * submit plugin records it and turns it down with SR_EVENT_RECORDED. Unlike an update, that needs
 * no job and no write lock in slurmctld, and changes nothing if the plugin is missing. */
#define SR_EVENT_PREFIX "SREGION_EVENT_"
#define SR_EVENT_RECORDED ESLURM_ALREADY_DONE

/* The controller sets the time. Call sr_slurm_start() first. This waits for slurmctld as long as
 * Slurm's own commands do, so a caller with a deadline needs a child process. */
int sr_event_report(const struct sr_event *event, struct sr_error *err);
