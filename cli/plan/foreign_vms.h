/* Detects a second controller that uses the same cluster name. Each would delete the other's VMs.
 * */
#pragma once

#include "cli/output/findings.h"
#include "lib/cloud/cloud.h"

/* Adds a failure if VMs carry this cluster's name but may be another controller's: their tags
 * say so, or name none and this Slurm never started their nodes. The cloud is the config's. Uses
 * libslurm. */
void sr_find_foreign_vms(struct sr_config *config, struct sr_cloud *cloud,
                         struct sr_findings *findings);
