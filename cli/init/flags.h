/* The flags of sregion init, and what fills in for those that are left out. */
#pragma once

#include "cli/init/draft.h"

struct sr_init_flags {
    cJSON *settings;   /* a draft */
    cJSON *every_pool; /* a draft of one pool, whose settings all pools start with */
    const char *pool;  /* of the last --pool */
    const char *cyclecloud;
    const char *output;
    bool as_json;
};

/* Returns 0, -1 or SR_BAD_USAGE. */
int sr_init_flags_parse(int argc, char **argv, struct sr_init_flags *flags, struct sr_error *err);

/* Lays the flags over a draft, and adds the defaults. `site` has the lines of slurm.conf. */
int sr_init_flags_apply(const struct sr_init_flags *flags, const struct sr_strv *site, cJSON *draft,
                        struct sr_error *err);

void sr_init_flags_clear(struct sr_init_flags *flags);
#define SR_INIT_FLAGS SR_CLEANUP(sr_init_flags_clear)
