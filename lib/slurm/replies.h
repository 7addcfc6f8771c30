/* Cleanup attributes that free libslurm's replies when their variable goes out of scope. */
#pragma once

#include "lib/slurm/version.h"
#include "lib/util/cleanup.h"

SR_DEFINE_CLEANUP(sr_job_reply_freep, job_info_msg_t *, slurm_free_job_info_msg)
SR_DEFINE_CLEANUP(sr_node_reply_freep, node_info_msg_t *, slurm_free_node_info_msg)
SR_DEFINE_CLEANUP(sr_partition_reply_freep, partition_info_msg_t *, slurm_free_partition_info_msg)
SR_DEFINE_CLEANUP(sr_settings_reply_freep, slurm_conf_t *, SR_SLURM_FREE_SETTINGS)

#define SR_JOB_REPLY SR_CLEANUP(sr_job_reply_freep)
#define SR_NODE_REPLY SR_CLEANUP(sr_node_reply_freep)
#define SR_PARTITION_REPLY SR_CLEANUP(sr_partition_reply_freep)
#define SR_SETTINGS_REPLY SR_CLEANUP(sr_settings_reply_freep)
