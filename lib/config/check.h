#pragma once

#include "lib/config/config.h"

/* Fills in defaults, and checks the rules that span keys and sections. */
int sr_config_complete(struct sr_config *config, enum sr_config_kind kind, struct sr_error *err);

/* Works out and checks the pools again, after a change to the known sizes. */
int sr_config_size_pools(struct sr_config *config, struct sr_error *err);

bool sr_size_name_has_rdma(const char *name);

/* Whether mount options hold a password, a key or a token. */
bool sr_options_have_secret(const char *options);

/* The rest is shared by the files that do the checking. */
struct sr_checker {
    struct sr_config *config;
    struct sr_error *err;
};

/* Blames the key's line, or the section's where the key is absent or NULL. Returns -1. */
int sr_refuse(const struct sr_checker *checker, const struct sr_section *section, const char *key,
              const char *format, ...) SR_PRINTF(4);

/* The name under which a region's value was set, for the blame. */
const char *sr_key_in(const struct sr_pool *pool, const char *key, const char *region);

/* Works out a pool's CPUs, memory, GPUs, disk and node count. */
int sr_size_pool(const struct sr_checker *checker, struct sr_pool *pool);

/* Sizes a pool, and refuses VMs that Azure would refuse. */
int sr_check_pool_vms(const struct sr_checker *checker, struct sr_pool *pool);

int sr_check_mounts(const struct sr_checker *checker);

/* Refuses a mount with a flaw. Not a part of loading, since all else in such a config works. */
int sr_check_mounts_are_usable(const struct sr_checker *checker);

/* Refuses that, slips, and an admin that Azure would refuse. Not a part of loading, which suspend
 * needs in order to delete the VMs that there are. */
int sr_check_strictly(const struct sr_checker *checker);

/* Refuses what the name of the pool's size rules out. Not a part of loading, since the other pools
 * of such a config work. */
int sr_check_size_names(const struct sr_checker *checker, const struct sr_pool *pool);
