/* Slurm's own files as text. libslurm cannot read them for us: it exits over any flaw, such as an
 * included file that is yet to be written, and does not tell which file a value came from. */
#pragma once

#include "lib/util/error.h"
#include "lib/util/strv.h"

enum { SR_MAX_SLURM_FILE_BYTES = 16 << 20 };

/* SLURM_CONF, or where Slurm was built to look. */
const char *sr_slurm_conf_path(void);

/* A file's path as Slurm takes it from a line of slurm.conf. */
char *sr_slurm_conf_beside(const char *name);

/* Adds a file's lines, without comments and blank ones, continued lines joined, and each Include
 * followed by that file's lines. A missing file has none, nor has one with the name `skipped`. */
int sr_slurm_conf_read(const char *path, const char *skipped, struct sr_strv *lines,
                       struct sr_error *err);

/* Whether the line includes a file of that name, from any directory. */
bool sr_slurm_conf_includes(const char *line, const char *name);

/* The last value of a setting in the lines from `first` on, or "". Those of nodes and partitions
 * do not count. NULL without memory. */
char *sr_slurm_conf_value(const struct sr_strv *lines, size_t first, const char *key);

/* A key's value in one line of any kind, or "". NULL without memory. */
char *sr_slurm_line_value(const char *line, const char *key);

bool sr_slurm_conf_has_default_partition(const struct sr_strv *lines);
