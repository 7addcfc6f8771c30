/* plugstack.conf, Slurm's list of SPANK plugins. A configless node is sent only the file of that
 * name beside slurm.conf: neither the one that PlugStackConfig names, nor included ones. Those
 * travel in a VM's custom data, as the "supplement". */
#pragma once

#include "lib/util/error.h"
#include "lib/util/strv.h"

#define SR_SPANK_PLUGIN "spank_sregion.so"
/* Slurm ignores the failures of an optional plugin, and the job would look successful. */
#define SR_PLUGSTACK_LINE "required " SR_PKGLIBDIR "/" SR_SPANK_PLUGIN

enum { SR_MAX_SUPPLEMENT_BYTES = 8000 /* in hexadecimal, a line of a node's settings */ };

/* The file that Slurm reads first. `settings` are the lines of `slurm_conf`. */
char *sr_plugstack_path(const char *slurm_conf, const struct sr_strv *settings);

/* The line among these that names a plugin's file of that name, in any directory, or NULL. */
const char *sr_plugstack_find(const struct sr_strv *lines, const char *name);

/* Whether the file has our line, no other plugin's, and includes no file that exists. */
bool sr_plugstack_has_only_ours(const char *path);

/* False for NULL. */
bool sr_plugstack_requires(const char *line);

/* The plugin or the pattern that a line names. */
char *sr_plugstack_operand(const char *line);

/* The first of that name in PluginDir, which Slurm would take, or else in the fallback. */
char *sr_slurm_find_plugin(const struct sr_strv *settings, const char *name, const char *fallback);

/* On the controller. "" if Slurm sends all. Fails if nodes would still lack our plugin. */
char *sr_plugstack_supplement(const char *slurm_conf, struct sr_error *err);

/* Whether a supplement has files that belong below the node's directory of Slurm's files. */
bool sr_plugstack_needs_directory(const char *supplement);

/* On a node: adds the lines that its files lack. Required plugins that the node does not have,
 * apart from ours, are left out and added to `absent`. */
int sr_plugstack_install(const char *supplement, const char *directory, struct sr_strv *absent,
                         struct sr_error *err);
