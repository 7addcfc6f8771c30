#pragma once

#include "cli/findings.h"
#include "lib/cloud/cloud.h"

/* Adds a failure if VMs carry this cluster's name though this Slurm never started their nodes.
 * They may be another controller's, and reconcile would delete them. Uses libslurm. */
void sr_find_strangers(struct sr_cloud *cloud, struct sr_findings *findings);
