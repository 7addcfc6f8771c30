/* Finds and loads sregion.conf, or a node's share of it. */
#pragma once

#include "lib/config/parse.h"

/* SREGION_CONF, else sregion.conf beside slurm.conf. */
char *sr_config_default_path(void);

/* A cluster's pools are sized by the file of known sizes beside it, if there is one. */
struct sr_config *sr_config_load(const char *path, enum sr_config_kind kind, struct sr_error *err);

struct sr_config *sr_config_load_default(struct sr_error *err);

/* A cluster's, as if the file at `path` had this text. */
struct sr_config *sr_config_from_text(const char *text, size_t length, const char *path,
                                      struct sr_error *err);
