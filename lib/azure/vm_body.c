#include "lib/azure/vm_body.h"

#include <strings.h>
#include <sys/random.h>

#include "lib/azure/base64.h"
#include "lib/azure/resources.h"
#include "lib/util/text.h"
#include "lib/util/units.h"

static bool put_tags(cJSON *body, const struct sr_config *config, const struct sr_node *node,
                     time_t created)
{
    SR_FREE char *stamp = sr_format("%lld", (long long)created);
    return sr_json_put_text(body, "tags." SR_TAG_CLUSTER, config->cluster.name) &&
           sr_json_put_text(body, "tags." SR_TAG_NODE, node->name) &&
           sr_json_put_text(body, "tags." SR_TAG_POOL, node->pool->section.name) &&
           sr_json_put_text(body, "tags." SR_TAG_CREATED, stamp);
}

/* By hand, since the id is a key and has dots. */
static bool put_identity(cJSON *body, const char *id)
{
    cJSON *identity = cJSON_AddObjectToObject(body, "identity");
    return sr_json_put_text(identity, "type", "UserAssigned") &&
           cJSON_AddObjectToObject(cJSON_AddObjectToObject(identity, "userAssignedIdentities"), id);
}

static const char *image_id_field(const char *id)
{
    if (strncasecmp(id, "/shared", strlen("/shared")) == 0)
        return "sharedGalleryImageId";
    return strncasecmp(id, "/community", strlen("/community")) == 0 ? "communityGalleryImageId"
                                                                    : "id";
}

static bool put_image(cJSON *reference, const char *image)
{
    static const char *const fields[] = {"publisher", "offer", "sku", "version"};
    if (image[0] == '/')
        return sr_json_put_text(reference, image_id_field(image), image);
    SR_STRV struct sr_strv parts = {0};
    bool ok = sr_strv_split(&parts, image, ':') == 0 && parts.count == SR_COUNT(fields);
    for (size_t i = 0; ok && i < SR_COUNT(fields); i++)
        ok = sr_json_put_text(reference, fields[i], parts.items[i]);
    return ok;
}

static bool put_storage(cJSON *profile, const struct sr_pool *pool, const char *disk_name)
{
    int64_t gibibytes = (pool->os_disk_size + SR_GIB - 1) / SR_GIB;
    return put_image(cJSON_AddObjectToObject(profile, "imageReference"), pool->image) &&
           sr_json_put_text(profile, "osDisk.name", disk_name) &&
           sr_json_put_text(profile, "osDisk.createOption", "FromImage") &&
           sr_json_put_text(profile, "osDisk.deleteOption", "Delete") &&
           (!gibibytes || sr_json_put_integer(profile, "osDisk.diskSizeGB", gibibytes));
}

/* Azure insists on a way to log in. Random bytes are a key whose private half nobody has. */
static char *unusable_public_key(void)
{
    static const char header[] = "\0\0\0\x0bssh-ed25519\0\0\0\x20";
    enum {
        HEADER_BYTES = sizeof(header) - 1,
        KEY_BYTES = 32
    };
    unsigned char blob[HEADER_BYTES + KEY_BYTES];
    if (getrandom(mempcpy(blob, header, HEADER_BYTES), KEY_BYTES, 0) != KEY_BYTES)
        return NULL;
    SR_FREE char *encoded = sr_base64_encode(blob, sizeof(blob));
    return encoded ? sr_format("ssh-ed25519 %s", encoded) : NULL;
}

static bool put_os(cJSON *profile, const struct sr_node_config *settings, const char *name,
                   const char *custom_data)
{
    SR_FREE char *encoded = sr_base64_encode(custom_data, strlen(custom_data));
    SR_FREE char *path = sr_format("/home/%s/.ssh/authorized_keys", settings->admin_user);
    SR_FREE char *made_up = settings->ssh_public_key ? NULL : unusable_public_key();
    cJSON *key = sr_json_put_list_of_one(profile, "linuxConfiguration.ssh.publicKeys");
    return sr_json_put_text(profile, "computerName", name) &&
           sr_json_put_text(profile, "adminUsername", settings->admin_user) &&
           sr_json_put_text(profile, "customData", encoded) &&
           sr_json_put(profile, "linuxConfiguration.disablePasswordAuthentication",
                       cJSON_CreateTrue()) &&
           sr_json_put_text(key, "path", path) &&
           sr_json_put_text(key, "keyData", settings->ssh_public_key ?: made_up);
}

static bool put_network(cJSON *profile, const char *nic_name, const char *subnet_id)
{
    cJSON *nic = sr_json_put_list_of_one(profile, "networkInterfaceConfigurations");
    cJSON *ip = sr_json_put_list_of_one(nic, "properties.ipConfigurations");
    return sr_json_put_text(profile, "networkApiVersion", "2020-11-01") &&
           sr_json_put_text(nic, "name", nic_name) &&
           sr_json_put(nic, "properties.primary", cJSON_CreateTrue()) &&
           sr_json_put_text(nic, "properties.deleteOption", "Delete") &&
           sr_json_put_text(ip, "name", "ip0") &&
           sr_json_put(ip, "properties.primary", cJSON_CreateTrue()) &&
           sr_json_put_text(ip, "properties.subnet.id", subnet_id);
}

cJSON *sr_azure_vm_body(const struct sr_config *config, const struct sr_node *node,
                        const char *custom_data, time_t created)
{
    /* With the time in their names, a new VM's parts never meet an old one's. */
    SR_FREE char *part = sr_azure_part_prefix(config->cluster.name, node->name);
    SR_FREE char *subnet_id = sr_azure_subnet_id(config, node->region);
    SR_JSON cJSON *body = cJSON_CreateObject();
    cJSON *properties = cJSON_AddObjectToObject(body, "properties");
    bool ok =
        part && sr_append(&part, "%08llx", (long long)created) == 0 &&
        sr_json_put_text(body, "location", node->region->section.name) &&
        put_tags(body, config, node, created) &&
        (!config->node.identity || put_identity(body, config->node.identity)) &&
        sr_json_put_text(properties, "hardwareProfile.vmSize", node->pool->size) &&
        put_storage(cJSON_AddObjectToObject(properties, "storageProfile"), node->pool, part) &&
        put_os(cJSON_AddObjectToObject(properties, "osProfile"), &config->node, node->name,
               custom_data) &&
        put_network(cJSON_AddObjectToObject(properties, "networkProfile"), part, subnet_id);
    return ok ? SR_TAKE(body) : NULL;
}
