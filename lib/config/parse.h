/* Turns the text of sregion.conf into a struct sr_config, and checks single headers and settings
 * for programs that write one. */
#pragma once

#include "lib/config/config.h"

/* `path` only names the text in messages. */
struct sr_config *sr_config_parse(const char *text, size_t length, const char *path,
                                  enum sr_config_kind kind, struct sr_error *err);

void sr_config_free(struct sr_config *config);

SR_DEFINE_CLEANUP(sr_config_freep, struct sr_config *, sr_config_free)
#define SR_CONFIG SR_CLEANUP(sr_config_freep)

/* For writers. The first checks what stands between a section's brackets, and returns it as
 * "region westus2". The second checks one key and value alone. */
char *sr_config_header(const char *header, struct sr_error *err);
int sr_config_check_setting(const char *header, const char *key, const char *text,
                            struct sr_error *err);

/* Adds the pools that a file names, however broken the rest of it is. */
int sr_config_pool_names(const char *path, struct sr_strv *names, struct sr_error *err);

/* The log_file that a file names, however broken the rest of it is, or else the default. */
char *sr_config_log_file(const char *path);
