/* The plugin's part in srun itself. */
#pragma once

#include <slurm/spank.h>

/* Tells the nodes where srun runs, and whether this step is the whole job. */
void sr_srun_start(void);

/* Once the options are read: with --jobid, the step is not the whole job after all. */
void sr_srun_note_jobid(void);

void sr_srun_launch(spank_t spank);

/* srun exits as its tasks did, even when a node has failed the job for its output. This makes it
 * exit as the job did, and not before the output is at home. */
void sr_srun_exit(void);
