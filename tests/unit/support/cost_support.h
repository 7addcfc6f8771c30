/* A config with a state directory of its own, for the tests of prices and cost. */
#pragma once

#include <ftw.h>

#include "lib/config/config.h"
#include "lib/config/parse.h"
#include "tests/unit/support/cloud_support.h"

#define assert_near(value, expected) assert_float_equal((value), (expected), 1e-6)

static inline struct sr_config *priced_config(const char *directory, const char *cluster,
                                              const char *azure, const char *pools)
{
    struct sr_error err;
    SR_FREE char *text = sr_format(
        "[cluster]\nname = c\nhome_region = a\ndns_zone = z.example\nstate_dir = %s\n%s\n"
        "[azure]\nsubscription = 00000000-0000-0000-0000-000000000000\nresource_group = g\n"
        "auth = managed-identity\nmanagement_endpoint = https://unused.invalid\n"
        "login_endpoint = https://unused.invalid\nmetadata_endpoint = http://unused.invalid\n%s\n"
        "[region a]\nsubnet = g/v/s\n[region b]\nsubnet = g/v/s\n%s",
        directory, cluster, azure, pools);
    struct sr_config *config = sr_config_parse(text, strlen(text), "f", SR_CONFIG_CLUSTER, &err);
    if (!config) {
        print_error("%s\n", err.text);
        abort();
    }
    return config;
}

#define POOL(name, size, rest) \
    "[pool " name "]\nregions = a, b\nsize = " size "\nmax_nodes = 4\nimage = a:b:c:d\n" rest "\n"

static inline int make_directory(void **state)
{
    *state = strdup("/tmp/cost-test-XXXXXX");
    return *state && mkdtemp(*state) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static inline int remove_directory(void **state)
{
    SR_FREE char *path = *state;
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define IN_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, make_directory, remove_directory)
