/* Converts each CycleCloud parameter that sregion knows into keys of a draft config, and records
 * why the others were left out. */
#include "cli/init/cyclecloud.h"

#include <fnmatch.h>
#include <strings.h>

#include "lib/azure/rules/size_name.h"
#include "lib/config/check_mounts.h"
#include "lib/util/text.h"
#include "lib/util/utf8.h"

struct conversion {
    const cJSON *parameters;
    cJSON *draft;
    cJSON *verdicts;     /* by parameter: why it was not used, or "" if it was */
    struct sr_strv held; /* texts that last as long as the conversion */
    const char *refusal; /* of the whole file */
    bool has_failed;     /* for lack of memory */
};

static void clear_conversion(struct conversion *job)
{
    cJSON_Delete(job->verdicts);
    sr_strv_clear(&job->held);
}

static const char *hold(struct conversion *job, char *text)
{
    if (sr_strv_take(&job->held, text) == 0)
        return text;
    job->has_failed = true;
    return "";
}

#define text(job, ...) hold(job, sr_format(__VA_ARGS__))

static void judge(struct conversion *job, const char *name, const char *reason)
{
    cJSON_DeleteItemFromObject(job->verdicts, name);
    job->has_failed |= !cJSON_AddStringToObject(job->verdicts, name, reason);
}

static bool is_empty(const cJSON *item)
{
    const char *value = cJSON_GetStringValue(item);
    return !item || cJSON_IsNull(item) || (value && !value[strspn(value, " ")]) ||
           ((cJSON_IsArray(item) || cJSON_IsObject(item)) && !item->child);
}

/* The value as text, or NULL. A parameter that is read counts as used, until judged otherwise. */
static const char *take(struct conversion *job, const char *name)
{
    const cJSON *item = cJSON_GetObjectItem(job->parameters, name);
    if (cJSON_IsArray(item) && cJSON_GetArraySize(item) == 1)
        item = item->child;
    if (is_empty(item))
        return NULL;
    bool is_single = !cJSON_IsArray(item) && !cJSON_IsObject(item);
    judge(job, name, is_single ? "" : "it has several values, where sregion takes one");
    if (!cJSON_IsString(item))
        return is_single ? hold(job, cJSON_PrintUnformatted(item)) : NULL;
    const char *start = item->valuestring + strspn(item->valuestring, " ");
    size_t length = strlen(start);
    while (start[length - 1] == ' ')
        length--;
    return hold(job, strndup(start, length));
}

static bool is_true(struct conversion *job, const char *name)
{
    const char *value = take(job, name) ?: "false";
    if (strcasecmp(value, "true") != 0 && strcasecmp(value, "false") != 0)
        judge(job, name, "it is neither true nor false");
    return strcasecmp(value, "true") == 0;
}

/* The name under which the file has a parameter that templates call differently. */
static const char *either(struct conversion *job, const char *first, const char *second)
{
    if (is_empty(cJSON_GetObjectItem(job->parameters, first)))
        return second;
    judge(job, second, text(job, "%s takes its place", first));
    return first;
}

/* A value that is refused is blamed on the parameter `name`. */
static bool set(struct conversion *job, const char *name, const char *header, const char *key,
                const char *value)
{
    struct sr_error cause;
    if (!value)
        return false;
    if (sr_draft_set(job->draft, header, key, value, &cause) == 0)
        return true;
    judge(job, name, cause.text);
    return false;
}

static bool copy(struct conversion *job, const char *name, const char *header, const char *key)
{
    return set(job, name, header, key, take(job, name));
}

/* Returns the region's name, or NULL. */
static const char *convert_region(struct conversion *job, const char *name, const char *subnet)
{
    struct sr_error cause;
    const char *region = take(job, name);
    const char *header = text(job, "region %s", region ?: "");
    cJSON *section = region ? sr_draft_section(job->draft, header, &cause) : NULL;
    /* Else its pool would land in another region. */
    if (!section && !is_empty(cJSON_GetObjectItem(job->parameters, name)))
        job->refusal = text(job, "%s: %s", name, region ? cause.text : "give one region");
    const char *earlier = sr_json_text(section, "subnet");
    if (!section)
        judge(job, subnet, text(job, "%s gives it no region", name));
    else if (!earlier)
        copy(job, subnet, section->string, "subnet");
    else if (strcasecmp(take(job, subnet) ?: earlier, earlier) != 0)
        judge(job, subnet, "its region has a subnet already");
    return section ? sr_draft_name(section, "region") : NULL;
}

static void convert_spot(struct conversion *job, const char *prefix, const char *header)
{
    const char *name = text(job, "%sUseLowPrio", prefix);
    const char *price_name = text(job, "%sSpotMaxPrice", prefix);
    const char *price = take(job, price_name);
    bool is_spot = is_true(job, name) && set(job, name, header, "spot", "yes");
    if (!price || strtod(price, NULL) == -1)
        return;
    if (is_spot)
        set(job, price_name, header, "max_price", price);
    else
        judge(job, price_name, "the pool is not spot");
}

/* `prefix` is that of a node array's parameters, such as HTC. */
static void convert_pool(struct conversion *job, const char *prefix, const char *region)
{
    struct sr_error cause;
    const char *size_name = text(job, "%sMachineType", prefix);
    const char *nodes_name = text(job, "Max%sExecuteNodeCount", prefix);
    const char *limit_name = either(job, nodes_name, text(job, "Max%sExecuteCoreCount", prefix));
    const char *limit = take(job, limit_name);
    if (sr_equal(limit, "0")) {
        judge(job, size_name, text(job, "%s is 0", limit_name));
        return;
    }
    if (!limit && is_empty(cJSON_GetObjectItem(job->parameters, size_name)))
        return;
    const cJSON *pool = sr_draft_section(job->draft, text(job, "pool %s", prefix), &cause);
    job->has_failed |= !pool;
    if (!pool)
        return;
    copy(job, size_name, pool->string, "size");
    set(job, limit_name, pool->string, limit_name == nodes_name ? "max_nodes" : "max_cores", limit);
    set(job, size_name, pool->string, "regions", region);
    convert_spot(job, prefix, pool->string);
    /* CycleCloud keeps these arrays on one fabric, and MPI jobs count on it. */
    if (!sr_equal(prefix, "HTC") && !sr_json_text(pool, "spot") &&
        sr_azure_size_name_parse(sr_json_text(pool, "size") ?: "").has_rdma)
        set(job, size_name, pool->string, "infiniband", "yes");
}

static void set_in_pools(struct conversion *job, const char *name, const char *key,
                         const char *value)
{
    const cJSON *section;
    cJSON_ArrayForEach (section, job->draft)
        if (sr_draft_name(section, "pool"))
            set(job, name, section->string, key, value);
}

static void convert_tags(struct conversion *job)
{
    const cJSON *tags = cJSON_GetObjectItem(job->parameters, "NodeTags");
    const cJSON *tag;
    SR_STRV struct sr_strv items = {0};
    if (!cJSON_IsObject(tags) || is_empty(tags))
        return;
    cJSON_ArrayForEach (tag, tags) {
        if (!cJSON_IsString(tag) || strpbrk(tag->string, ",=") || strchr(tag->valuestring, ',')) {
            judge(job, "NodeTags", "a tag has a comma, or is not text");
            return;
        }
        job->has_failed |=
            sr_strv_take(&items, sr_format("%s=%s", tag->string, tag->valuestring)) < 0;
    }
    judge(job, "NodeTags", "");
    set_in_pools(job, "NodeTags", "tags", hold(job, sr_strv_join(&items, ", ")));
}

/* The names of a share's parameters, and of the keys that they become. */
struct share {
    const char *type, *address, *export_path, *options;
    const char *header, *type_key, *source_key, *options_key;
};

static bool convert_share(struct conversion *job, const struct share *share)
{
    const char *address = take(job, share->address);
    if (!address)
        return false;
    const char *path = take(job, share->export_path);
    bool is_lustre = strcasecmp(take(job, share->type) ?: "", "lustre") == 0;
    if (strpbrk(address, ",@= ") || (!path && !is_lustre)) {
        judge(job, share->address, text(job, "it takes one host, and %s", share->export_path));
        judge(job, share->export_path, text(job, "%s was not used", share->address));
        return false;
    }
    if (!set(job, share->address, share->header, share->source_key,
             text(job, "%s%s%s", address, is_lustre ? "@tcp:/lustrefs" : ":", path ?: "")))
        return false;
    const char *options = take(job, share->options);
    if (options && (sr_options_have_secret(options) || strcasestr(options, "password")))
        judge(job, share->options, "it has a secret");
    else
        set(job, share->options, share->header, share->options_key, options);
    return set(job, share->type, share->header, share->type_key, is_lustre ? "lustre" : "nfs");
}

static void convert_shares(struct conversion *job)
{
    const struct share home = {
        "NFSType", "NFSAddress", "NFSSharedExportPath", "NFSSharedMountOptions",
        "node",    "home_type",  "home_source",         "home_options"};
    const struct share extra = {"AdditionalNFSType",
                                either(job, "AdditionalNFSAddress", "AdditonalNFSAddress"),
                                "AdditionalNFSExportPath",
                                "AdditionalNFSMountOptions",
                                "mount data",
                                "type",
                                "source",
                                "options"};
    const char *builtin = is_true(job, "UseBuiltinShared")                    ? "UseBuiltinShared"
                          : sr_json_is(job->parameters, "NFSType", "Builtin") ? "NFSType"
                                                                              : NULL;
    if (builtin)
        judge(job, builtin,
              "home is on CycleCloud's scheduler VM; give its export as --home-source");
    if (builtin || convert_share(job, &home))
        set(job, home.address, "node", "home_path", "/shared");
    if (is_true(job, either(job, "AdditionalNFS", "AdditionalNAS")) && convert_share(job, &extra)) {
        copy(job, "AdditionalNFSMountPoint", extra.header, "path");
        set_in_pools(job, extra.address, "mounts", "data");
    }
}

static void convert(struct conversion *job)
{
    const char *home_name = either(job, "PrimaryRegion", "Region");
    const char *home = convert_region(job, home_name, either(job, "PrimarySubnet", "SubnetId"));
    const char *second = convert_region(job, "SecondaryRegion", "SecondarySubnet");
    if (second && !home && !job->refusal)
        job->refusal = "SecondaryRegion is set, but PrimaryRegion is not; add it";
    const char *disk = take(job, "BootDiskSize");
    set(job, home_name, "cluster", "home_region", home);
    convert_pool(job, "HTC", home);
    convert_pool(job, "HPC", second ?: home);
    convert_pool(job, "GPU", home);
    if (disk && !sr_equal(disk, "0"))
        set_in_pools(job, "BootDiskSize", "os_disk_size", text(job, "%sG", disk));
    copy(job, "ManagedIdentity", "node", "identity");
    convert_tags(job);
    convert_shares(job);
}

static const char *usual_reason(const char *name)
{
    static const char *const reasons[][2] = {
        {"*password*", "a secret is never copied"},
        {"*secret*", "a secret is never copied"},
        {"*key", "a secret is never copied"},
        {"*token*", "a secret is never copied"},
        {"credentials", "it names an account in CycleCloud; see --auth and --subscription"},
        {"*scheduler*", "sregion makes no controller and no login nodes"},
        {"*login*", "sregion makes no controller and no login nodes"},
        {"*imagename", "an image needs sregion in it; see sregion-prepare-image"},
        {"*clusterinit*", "put what it installs into the node image"},
        {"*dynamic*", "add a pool for each size"},
        {"*sched*", "nodes get slurm.conf from the controller"},
        {"*slurm*", "it belongs in the site's own Slurm set-up"},
        {"*nfs*", "no share that it belongs to was carried over"},
    };
    for (size_t i = 0; i < SR_COUNT(reasons); i++)
        if (fnmatch(reasons[i][0], name, FNM_CASEFOLD) == 0)
            return reasons[i][1];
    return "sregion has no such setting";
}

static const char *valid_text(struct conversion *job, const char *bytes)
{
    return hold(job, sr_utf8_fix(strdup(bytes)));
}

int sr_cyclecloud_convert(const cJSON *parameters, cJSON *draft, cJSON *unused,
                          struct sr_error *err)
{
    SR_CLEANUP(clear_conversion)
    struct conversion job = {parameters, draft, .verdicts = cJSON_CreateObject()};
    const cJSON *parameter;
    convert(&job);
    cJSON_ArrayForEach (parameter, parameters) {
        const cJSON *verdict = cJSON_GetObjectItem(job.verdicts, parameter->string);
        const char *reason = verdict ? verdict->valuestring : usual_reason(parameter->string);
        if (!*reason || is_empty(parameter))
            continue;
        cJSON *item = cJSON_CreateObject();
        job.has_failed |=
            !cJSON_AddItemToArray(unused, item) ||
            !sr_json_put_text(item, "parameter", valid_text(&job, parameter->string)) ||
            !sr_json_put_text(item, "reason", valid_text(&job, reason));
    }
    if (job.has_failed)
        return sr_fail_memory(err);
    if (job.refusal)
        return sr_fail(err, "%s", job.refusal);
    if (!draft->child)
        return sr_fail(err, "it has no usable Region, PrimaryRegion, HTCMachineType or "
                            "HPCMachineType; give the parameters of a Slurm cluster");
    return 0;
}
