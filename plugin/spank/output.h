/* The files that Slurm opens for a step's output. SPANK does not name them, but they are the
 * descriptors in append mode that appear between init_post_opt and user_init. */
#pragma once

#include "lib/util/strv.h"

/* Adds "output=FD=PATH" for each regular file open for appending, in the descriptors' order. */
int sr_list_output_files(struct sr_strv *files);

/* Carries out a reopen reply: "FD PATH". */
int sr_reopen_output(const char *request);

/* slurmstepd keeps the first task's error file open as its own, after the task has ended. */
void sr_release_stderr(void);
