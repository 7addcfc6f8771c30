/* The mark on a node whose VM may have unsent output: the key "sregion_unsent" in the node's Extra,
 * a JSON object. Its value lists the jobs, as JOB:UID with commas.
 *
 * A node sets it before such a job writes anything, so the controller knows of the output even if
 * it never hears from the node again. Slurm keeps Extra through restarts and power saving. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/util/error.h"

#define SR_UNSENT_MARK "sregion_unsent"

/* A copy of the list, which is empty without a mark. Extra may be NULL. NULL without memory. */
char *sr_unsent_jobs_in(const char *extra);

/* Extra with this list, or without the mark if the list is empty. What others wrote is kept. */
char *sr_unsent_put(const char *extra, const char *jobs);

/* Writes the list unless the node has it. Sets *is_in_service unless that is NULL. */
int sr_slurm_unsent_set(const char *node, const char *jobs, bool *is_in_service,
                        struct sr_error *err);

/* Takes one job off the node's list. */
int sr_slurm_unsent_drop(const char *node, uint32_t job_id, struct sr_error *err);

struct sr_unsent {
    char *node;
    uint32_t job_id;
    uid_t uid;
    bool is_in_service; /* Slurm has the node neither down nor off, so this is ordinary work */
};

struct sr_unsent_list {
    struct sr_unsent *items;
    size_t count;
};

/* An item for each job of each mark. Empty for a user from whom PrivateData hides the nodes. */
int sr_slurm_unsent_load(struct sr_unsent_list *list, struct sr_error *err);
void sr_unsent_list_clear(struct sr_unsent_list *list);
