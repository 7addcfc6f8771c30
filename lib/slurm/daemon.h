/* Symbols that Slurm's daemons export to plugins but declare in no installed header. */
#pragma once

#include "lib/slurm/version.h"
#include "lib/util/error.h"

/* Weak, since the SPANK plugin is also loaded by programs that may not have it. */
extern slurm_conf_t slurm_conf __attribute__((weak));

extern char *default_part_name; /* slurmctld only */

/* Strings that Slurm will free must come from its own allocator. */
char *slurm_xstrdup(const char *text);
void slurm_xstrfmtcat(char **text, const char *format, ...) SR_PRINTF(2);
void slurm_xfree(void **pointer);
