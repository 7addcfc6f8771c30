/* SLURM_RESUME_FILE: which jobs the nodes of a resume are for. */
#pragma once

#include "lib/util/error.h"
#include "lib/util/strv.h"

/* Adds the nodes that are being started for jobs of more than one node, narrowest job first. */
int sr_resume_file_wide_nodes(const char *text, struct sr_strv *names, struct sr_error *err);
