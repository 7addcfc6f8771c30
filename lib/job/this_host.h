/* Describes this host as a job's submit host. sbatch does so for every job, so this reads only a
 * few local files, and asks no name service. */
#pragma once

#include "lib/job/submit_host.h"

#define SR_SSH_DIR "/etc/ssh"

/* For SR_SUBMIT_HOST_VARIABLE; NULL without memory. */
char *sr_describe_this_host(const char *ssh_dir, const char *receiver);
