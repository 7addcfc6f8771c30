#pragma once

#include "lib/config/config.h"

/* Fills in defaults, and checks the rules that span keys and sections. */
int sr_config_complete(struct sr_config *config, enum sr_config_kind kind, struct sr_error *err);

/* The rest is shared by the files that do the checking. */
struct sr_checker {
    struct sr_config *config;
    struct sr_error *err;
};

/* Blames the key's line, or the section's where the key is absent or NULL. Returns -1. */
int sr_refuse(const struct sr_checker *checker, const struct sr_section *section, const char *key,
              const char *format, ...) SR_PRINTF(4);

/* Works out a pool's CPUs, memory and node count, and refuses VMs that Azure would refuse. */
int sr_check_pool_vms(const struct sr_checker *checker, struct sr_pool *pool);
