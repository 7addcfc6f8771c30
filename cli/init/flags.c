/* Parses the flags of sregion init, and applies them to a draft. Defaults come last, some of them
 * from slurm.conf. */
#include "cli/init/flags.h"

#include <getopt.h>

#include "cli/commands.h"
#include "lib/slurm/conf_file.h"
#include "lib/util/text.h"

#define FIRST_POOL "pool htc"

/* A flag that is one key. Without a section, it is a pool's. */
static const struct key_flag {
    const char *name;
    const char *header;
    const char *key;
} key_flags[] = {
    {"name", "cluster", "name"},
    {"home-region", "cluster", "home_region"},
    {"dns-zone", "cluster", "dns_zone"},
    {"subscription", "azure", "subscription"},
    {"resource-group", "azure", "resource_group"},
    {"auth", "azure", "auth"},
    {"home-source", "node", "home_source"},
    {"regions", NULL, "regions"},
    {"size", NULL, "size"},
    {"image", NULL, "image"},
    {"max-cores", NULL, "max_cores"},
    {"max-nodes", NULL, "max_nodes"},
};

static const struct option other_flags[] = {
    {"region", required_argument, NULL, 'r'},
    {"pool", required_argument, NULL, 'p'},
    {"set", required_argument, NULL, 's'},
    {"from-cyclecloud", required_argument, NULL, 'c'},
    {"output", required_argument, NULL, 'o'},
    {"json", no_argument, NULL, 'j'},
    {0},
};

static int set_key(struct sr_init_flags *flags, const struct key_flag *flag, const char *value,
                   struct sr_error *err)
{
    const char *header = flag->header ?: flags->pool;
    return sr_draft_set(header ? flags->settings : flags->every_pool, header ?: FIRST_POOL,
                        flag->key, value, err);
}

static int add_region(struct sr_init_flags *flags, const char *text, struct sr_error *err)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return sr_fail(err, "write it like westus2=GROUP/VNET/SUBNET");
    SR_FREE char *header = sr_format("region %.*s", (int)(equals - text), text);
    return header ? sr_draft_set(flags->settings, header, "subnet", equals + 1, err)
                  : sr_fail_memory(err);
}

static int start_pool(struct sr_init_flags *flags, const char *name, struct sr_error *err)
{
    SR_FREE char *header = sr_format("pool %s", name);
    if (!header)
        return sr_fail_memory(err);
    const cJSON *section = sr_draft_section(flags->settings, header, err);
    flags->pool = section ? section->string : NULL;
    return section ? 0 : -1;
}

/* "azure.tenant=T", or "pool.htc.size.eastus=S". */
static int set_any(struct sr_init_flags *flags, const char *text, struct sr_error *err)
{
    SR_FREE char *header = strndup(text, strcspn(text, "="));
    if (!header)
        return sr_fail_memory(err);
    const char *value = strchr(text, '=');
    char *dot = strchr(header, '.');
    sr_lowercase(header);
    if (sr_after_prefix(header, "region.") || sr_after_prefix(header, "pool.") ||
        sr_after_prefix(header, "mount.")) {
        header[strcspn(header, ".")] = ' ';
        dot = strchr(header, '.');
    }
    if (!value || !dot)
        return sr_fail(err, "write it like azure.KEY=VALUE or pool.NAME.KEY=VALUE");
    *dot = '\0';
    return sr_draft_set(flags->settings, header, dot + 1, value + 1, err);
}

static int take_flag(struct sr_init_flags *flags, int letter, int index, struct sr_error *err)
{
    switch (letter) {
    case 'r':
        return add_region(flags, optarg, err);
    case 'p':
        return start_pool(flags, optarg, err);
    case 's':
        return set_any(flags, optarg, err);
    case 'c':
        flags->cyclecloud = optarg;
        return 0;
    case 'o':
        flags->output = optarg;
        return 0;
    case 'j':
        flags->as_json = true;
        return 0;
    default:
        return set_key(flags, &key_flags[index], optarg, err);
    }
}

int sr_init_flags_parse(int argc, char **argv, struct sr_init_flags *flags, struct sr_error *err)
{
    struct option options[SR_COUNT(key_flags) + SR_COUNT(other_flags)];
    /* Each has its own number, or getopt would take a prefix of several for the first. */
    for (size_t i = 0; i < SR_COUNT(key_flags); i++)
        options[i] = (struct option){key_flags[i].name, required_argument, NULL, (int)i};
    memcpy(options + SR_COUNT(key_flags), other_flags, sizeof(other_flags));
    if (!(flags->settings = cJSON_CreateObject()) || !(flags->every_pool = cJSON_CreateObject()))
        return sr_fail_memory(err);
    for (int letter, index = 0; (letter = getopt_long(argc, argv, "", options, &index)) != -1;) {
        if (letter == '?')
            return SR_BAD_USAGE;
        if (take_flag(flags, letter, index, err) < 0)
            return sr_fail_within(err, "--%s", options[index].name);
    }
    return optind < argc ? SR_BAD_USAGE : 0;
}

static const cJSON *first_of(const cJSON *draft, const char *kind)
{
    const cJSON *section;
    cJSON_ArrayForEach (section, draft)
        if (sr_draft_name(section, kind))
            return section;
    return NULL;
}

static int lay_over(const struct sr_init_flags *flags, cJSON *draft, struct sr_error *err)
{
    static const char *const always[] = {"cluster", "azure", "node"};
    cJSON *section;
    for (size_t i = 0; i < SR_COUNT(always); i++)
        if (!sr_draft_section(draft, always[i], err))
            return -1;
    cJSON_ArrayForEach (section, flags->settings)
        if (!sr_draft_section(draft, section->string, err))
            return -1;
    if (!first_of(draft, "pool") && !sr_draft_section(draft, FIRST_POOL, err))
        return -1;
    cJSON_ArrayForEach (section, draft)
        if ((sr_draft_name(section, "pool") &&
             !sr_draft_merge(section, flags->every_pool->child)) ||
            !sr_draft_merge(section, cJSON_GetObjectItem(flags->settings, section->string)))
            return sr_fail_memory(err);
    return 0;
}

/* A default that is not valid is left out, and so is listed as needed. */
static void set_default(cJSON *draft, const char *header, const char *key, const char *value)
{
    struct sr_error ignored;
    if (value && !sr_draft_value(draft, header, key))
        (void)sr_draft_set(draft, header, key, value, &ignored);
}

static int add_defaults(cJSON *draft, const struct sr_strv *site, struct sr_error *err)
{
    SR_STRV struct sr_strv regions = {0};
    const cJSON *section;
    /* Jobs that name no partition must not begin to cost money. */
    bool has_default = sr_slurm_conf_has_default_partition(site);
    cJSON_ArrayForEach (section, draft) {
        const char *region = sr_draft_name(section, "region");
        has_default |= sr_json_text(section, "default") != NULL;
        if (region && sr_strv_add(&regions, region) < 0)
            return sr_fail_memory(err);
    }
    SR_FREE char *all_regions = sr_strv_join(&regions, ", ");
    SR_FREE char *cluster_name = sr_slurm_conf_value(site, 0, "ClusterName");
    set_default(draft, "cluster", "name", cluster_name);
    SR_FREE char *zone = sr_format("%s.internal", sr_draft_value(draft, "cluster", "name") ?: "");
    if (!all_regions || !cluster_name || !zone)
        return sr_fail_memory(err);
    set_default(draft, "cluster", "dns_zone", zone);
    set_default(draft, "cluster", "home_region", regions.count ? regions.items[0] : NULL);
    set_default(draft, "azure", "auth", "managed-identity");
    if (!has_default)
        set_default(draft, first_of(draft, "pool")->string, "default", "yes");
    cJSON_ArrayForEach (section, draft)
        if (sr_draft_name(section, "pool"))
            set_default(draft, section->string, "regions", all_regions);
    return 0;
}

int sr_init_flags_apply(const struct sr_init_flags *flags, const struct sr_strv *site, cJSON *draft,
                        struct sr_error *err)
{
    return lay_over(flags, draft, err) < 0 ? -1 : add_defaults(draft, site, err);
}

void sr_init_flags_clear(struct sr_init_flags *flags)
{
    cJSON_Delete(flags->settings);
    cJSON_Delete(flags->every_pool);
}
