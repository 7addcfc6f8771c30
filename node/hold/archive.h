/* A copy of a held run on the OS disk. Deallocating a VM wipes its scratch disks, and keeps that.
 */
#pragma once

#include "node/run/run.h"

/* Whether the run's output would survive a deallocation. */
bool sr_is_archived(const struct sr_run *run);

/* Makes it so, for a run whose job has ended. The scratch disk keeps its files. */
int sr_archive_create(const struct sr_config *config, const struct sr_run *run,
                      struct sr_error *err);

enum sr_data_state {
    SR_DATA_PRESENT,
    SR_DATA_AWAITED, /* `err` says for what */
    SR_DATA_LOST,    /* its scratch disk came back empty, and there is no copy */
};

/* Looks for the run's files after a boot, and restores them from the copy if they are gone. That
 * may change run->data_dir. */
enum sr_data_state sr_find_run_data(const struct sr_config *config, struct sr_run *run,
                                    struct sr_error *err);
