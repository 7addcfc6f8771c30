/* Whether a region has an image, for each of the ways in which Azure names one. */
#include <strings.h>

#include "lib/azure/client.h"
#include "lib/azure/errors.h"
#include "lib/cloud/readiness.h"
#include "lib/util/text.h"

#define GALLERY_VERSION "api-version=2024-03-03"
#define fail_absent(outcome, ...) sr_fail_as(outcome, SR_FAILURE_ABSENT, __VA_ARGS__)

struct search {
    const char *region;
    bool is_found;
};

/* Galleries write "West US 2". */
static bool is_region(const cJSON *json, const char *path, const char *region)
{
    SR_FREE char *name = strdup(sr_json_text(json, path) ?: "");
    if (name)
        sr_region_normalize(name);
    return sr_equal(name, region);
}

static int explain_absence(struct sr_outcome *outcome)
{
    if (outcome->failure != SR_FAILURE_ABSENT && !strstr(outcome->error.text, "NotFound: "))
        return -1;
    return fail_absent(outcome, "there is no such image here; check the pool's image");
}

static int fetch(struct sr_cloud *cloud, const char *url, struct sr_reply *reply,
                 struct sr_outcome *outcome)
{
    const struct sr_request request = {.url = url, .takes_array = true};
    return sr_rest_send(&cloud->arm, &request, reply, outcome) < 0 ? explain_absence(outcome) : 0;
}

static int find_in_marketplace(struct sr_cloud *cloud, const char *image, const char *region,
                               struct sr_outcome *outcome)
{
    SR_STRV struct sr_strv parts = {0};
    SR_REPLY struct sr_reply list = {0};
    SR_REPLY struct sr_reply reply = {0};
    if (sr_strv_split(&parts, image, ':') < 0 || parts.count != 4)
        return sr_fail_no_memory(outcome);
    const char *version = parts.items[3];
    SR_FREE char *url = sr_arm_url(cloud, NULL,
                                   "Microsoft.Compute/locations/%s/publishers/%s/artifacttypes"
                                   "/vmimage/offers/%s/skus/%s/versions",
                                   region, parts.items[0], parts.items[1], parts.items[2]);
    if (url && strcasecmp(version, "latest") == 0) {
        SR_FREE char *all = sr_format("%s?" SR_COMPUTE_VERSION, url);
        if (fetch(cloud, all, &list, outcome) < 0)
            return -1;
        const cJSON *last = cJSON_GetArrayItem(list.json, cJSON_GetArraySize(list.json) - 1);
        if (!(version = sr_json_text(last, "name")))
            return fail_absent(outcome, "the image has no version here; check the pool's image");
    }
    if (!url || sr_append(&url, "/%s?" SR_COMPUTE_VERSION, version) < 0)
        return sr_fail_no_memory(outcome);
    if (fetch(cloud, url, &reply, outcome) < 0)
        return -1;
    if (sr_json_text(reply.json, "properties.plan.name"))
        return fail_absent(outcome, "the image needs a purchase plan, which sregion does not send; "
                                    "build the nodes' image from one that has none");
    return 0;
}

static bool is_replicated(const cJSON *version, const char *region)
{
    const cJSON *targets = sr_json_at(version, "properties.publishingProfile.targetRegions");
    const cJSON *target;
    cJSON_ArrayForEach (target, targets)
        if (is_region(target, "name", region))
            return true;
    return false;
}

static bool note_version(const cJSON *version, void *context)
{
    struct search *search = context;
    search->is_found |=
        is_replicated(version, search->region) &&
        !cJSON_IsTrue(sr_json_at(version, "properties.publishingProfile.excludeFromLatest"));
    return true;
}

/* An image without a version stands for its latest. */
static int find_in_gallery(struct sr_cloud *cloud, const char *id, const char *region,
                           struct sr_outcome *outcome)
{
    SR_REPLY struct sr_reply reply = {0};
    struct search search = {region, false};
    const char *version = strcasestr(id, "/versions/");
    bool is_latest = !version || strcasecmp(version, "/versions/latest") == 0;
    SR_FREE char *url = sr_format("%s%.*s%s?" GALLERY_VERSION, cloud->arm.endpoint,
                                  (int)(version ? (size_t)(version - id) : strlen(id)), id,
                                  is_latest ? "/versions" : version);
    struct sr_listing listing = {.visit = note_version, .context = &search};
    if (is_latest && sr_rest_list(&cloud->arm, &(struct sr_request){.url = url}, &listing, outcome))
        return explain_absence(outcome);
    if (!is_latest && fetch(cloud, url, &reply, outcome) < 0)
        return -1;
    if (search.is_found || is_replicated(reply.json, region))
        return 0;
    return fail_absent(
        outcome, "the image has no replica here; add %s to the version's target regions", region);
}

static int find_managed(struct sr_cloud *cloud, const char *id, const char *region,
                        struct sr_outcome *outcome)
{
    SR_REPLY struct sr_reply reply = {0};
    SR_FREE char *url = sr_format("%s%s?" SR_COMPUTE_VERSION, cloud->arm.endpoint, id);
    if (fetch(cloud, url, &reply, outcome) < 0)
        return -1;
    if (is_region(reply.json, "location", region))
        return 0;
    return fail_absent(outcome,
                       "a managed image serves only its own region, %s; use a gallery, or set "
                       "image.%s",
                       sr_json_text(reply.json, "location") ?: "another", region);
}

/* Another's gallery shows in each region just what is replicated there. */
static int find_shared(struct sr_cloud *cloud, const char *id, const char *region,
                       struct sr_outcome *outcome)
{
    SR_REPLY struct sr_reply reply = {0};
    SR_FREE char *url =
        sr_arm_url(cloud, NULL, "Microsoft.Compute/locations/%s%s%s?" GALLERY_VERSION, region, id,
                   strcasestr(id, "/versions/") ? "" : "/versions/latest");
    return fetch(cloud, url, &reply, outcome);
}

int sr_cloud_image_find(struct sr_cloud *cloud, const char *image, const char *region,
                        struct sr_outcome *outcome)
{
    if (image[0] != '/')
        return find_in_marketplace(cloud, image, region, outcome);
    if (!strcasestr(image, "/providers/"))
        return find_shared(cloud, image, region, outcome);
    return (strcasestr(image, "Microsoft.Compute/galleries/") ? find_in_gallery : find_managed)(
        cloud, image, region, outcome);
}

/* A version has the security type of its definition. */
int sr_cloud_image_suits(struct sr_cloud *cloud, const char *image, const struct sr_pool *pool,
                         struct sr_outcome *outcome)
{
    SR_REPLY struct sr_reply reply = {0};
    if (pool->trusted_launch || !strcasestr(image, "Microsoft.Compute/galleries/"))
        return 0;
    const char *end = strcasestr(image, "/versions/") ?: strchr(image, '\0');
    SR_FREE char *url =
        sr_format("%s%.*s?" GALLERY_VERSION, cloud->arm.endpoint, (int)(end - image), image);
    if (fetch(cloud, url, &reply, outcome) < 0)
        return 0;
    const cJSON *features = sr_json_at(reply.json, "properties.features");
    const cJSON *feature;
    cJSON_ArrayForEach (feature, features)
        if (sr_json_is(feature, "name", "SecurityType") &&
            sr_json_is(feature, "value", "TrustedLaunch"))
            return fail_absent(outcome,
                               "the image is only for Trusted Launch; " SR_SET_TRUSTED_LAUNCH);
    return 0;
}
