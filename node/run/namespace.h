/* Each job has one mount namespace on a node. All of its steps enter it, and nobody else sees
 * what is mounted there. A file under /run keeps it alive between steps. */
#pragma once

#include "node/process/supervise.h"

char *sr_namespace_path(uint32_t job_id);

/* Makes the namespace, and runs `mount_all` in it. The caller ends up where it was. */
int sr_namespace_create(uint32_t job_id, sr_work *mount_all, void *context, struct sr_error *err);

/* For `mount_all`: a descriptor of the namespace that the caller came from. */
int sr_namespace_outside(void);

/* Runs `work` in the job's namespace. */
int sr_namespace_visit(uint32_t job_id, sr_work *work, void *context, struct sr_error *err);

void sr_namespace_remove(uint32_t job_id);

/* A job with mounts first gets a base namespace, which holds just those, and which no step enters.
 * The job's own is then made as a copy of it. */
int sr_base_namespace_create(uint32_t job_id, sr_work *mount_all, void *context,
                             struct sr_error *err);
int sr_base_namespace_visit(uint32_t job_id, sr_work *work, void *context, struct sr_error *err);
void sr_base_namespace_remove(uint32_t job_id);
