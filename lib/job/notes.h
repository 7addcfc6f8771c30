/* What the submit plugin notes in a job's AdminComment, which its user cannot change. Each note is
 * one of these words and a value without blanks. */
#pragma once

#include <string.h>

/* In MiB. Slurm would measure --tmp against a node's TmpFS, which is not where our jobs work. */
#define SR_TMP_NOTE "sregion:tmp="

/* With commas: the regions that --region named. A user can change a job's Features. */
#define SR_REGIONS_NOTE "sregion:regions="

/* The job's --mount. A step's options are its own, so every node goes by this. */
#define SR_MOUNTS_NOTE "sregion:mounts="

/* For a job that its excluded nodes keep in one region at a time: the regions that it may be moved
 * among, best first, and the host list that its user excluded. */
#define SR_BURST_NOTE "sregion:burst="
#define SR_EXCLUDE_NOTE "sregion:exclude="

/* A copy of the note's value, which is empty if there is no such note. NULL without memory. */
static inline char *sr_note_value(const char *admin_comment, const char *note)
{
    const char *at = admin_comment ? strstr(admin_comment, note) : NULL;
    const char *value = at ? at + strlen(note) : "";
    return strndup(value, strcspn(value, " "));
}
