/* What a pool says about its VMs. */
#include "lib/config/check_vms.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "lib/config/keys.h"
#include "lib/config/pool_size.h"
#include "lib/util/text.h"

#define DIGITS "0123456789"
#define OUR_TAGS "sregion_"

enum {
    MAX_AVAILABILITY_SET = 200,
    MAX_TAG_NAME = 512,
    MAX_TAG_VALUE = 256,
};

struct size_name {
    bool has_rdma;
    bool lacks_spot;
    bool lacks_local_disk;
};

/* `traits` is what follows the number, as "ads_v5". Most sizes tell nothing for certain: some B
 * sizes with a version are seen as spot, and Dasv4, H, L and N have disks without a "d". */
static void read_lacks(const char *text, const char *traits, struct size_name *size)
{
    const char *series = text + strcspn(text, "_");
    const char *suffix = strcasestr(traits, "_v");
    long version = suffix ? strtol(suffix + 2, NULL, 10) : 1;
    size_t length = strcspn(traits, "_");
    int letter = strcspn(series, DIGITS) == 2 ? toupper((unsigned char)series[1]) : 0;
    long first_diskless = letter == 'F' ? 6 : strcspn(traits, "aA") < length ? 5 : 4;
    size->lacks_spot = (letter == 'B' && !suffix) || strcasestr(traits, "_Promo");
    size->lacks_local_disk = (letter == 'D' || letter == 'E' || letter == 'F') &&
                             version >= first_diskless && strcspn(traits, "dD") >= length;
}

static const char *traits_of(const char *name)
{
    const char *number = name + strcspn(name, DIGITS);
    return number + strspn(number, DIGITS "-");
}

/* In "Standard_HB120-16rs_v2", the "r" after the numbers says so. */
bool sr_size_name_has_rdma(const char *name)
{
    return strcspn(traits_of(name), "rR") < strcspn(traits_of(name), "_");
}

static struct size_name read_size_name(const struct sr_pool *pool, const char *region)
{
    const char *text = sr_regional_value(&pool->size, region);
    struct size_name size = {.has_rdma = sr_size_name_has_rdma(text)};
    read_lacks(text, traits_of(text), &size);
    return size;
}

static int check_coverage(const struct sr_checker *checker, const struct sr_pool *pool)
{
    const struct sr_section *section = &pool->section;
    sr_strv_foreach (region, &pool->regions) {
        const char *missing = !sr_regional_value(&pool->size, region)    ? "size"
                              : !sr_regional_value(&pool->image, region) ? "image"
                                                                         : NULL;
        if (missing)
            return sr_refuse(checker, section, NULL,
                             "%s is missing; add \"%s = ...\" or \"%s.%s = ...\"", missing, missing,
                             missing, region);
    }
    for (size_t i = 0; i < section->setting_count; i++) {
        const char *key = section->settings[i].name;
        const char *dot = strchr(key, '.');
        if (dot && !sr_strv_has(&pool->regions, dot + 1))
            return sr_refuse(checker, section, key, "%s has no effect; add %s to regions", key,
                             dot + 1);
    }
    return 0;
}

static int check_price(const struct sr_checker *checker, const struct sr_pool *pool)
{
    sr_strv_foreach (region, &pool->regions) {
        const char *price = sr_regional_value(&pool->max_price, region);
        const char *key = sr_key_in(pool, "max_price", region);
        if (price && !pool->spot)
            return sr_refuse(checker, &pool->section, key,
                             "only spot VMs take a max_price; add \"spot = yes\"");
        if (price && !strpbrk(price, "123456789"))
            return sr_refuse(checker, &pool->section, key,
                             "max_price must be more than 0; for no cap, remove it");
    }
    return 0;
}

/* What the names alone prove. The rest takes the cloud's list: see check_offer.c. */
int sr_check_size_names(const struct sr_checker *checker, const struct sr_pool *pool)
{
    sr_strv_foreach (region, &pool->regions) {
        const struct size_name size = read_size_name(pool, region);
        const char *name = sr_regional_value(&pool->size, region);
        if (pool->spot && size.lacks_spot)
            return sr_refuse(checker, &pool->section, "spot",
                             "%s is not sold as spot; remove spot, or choose another size", name);
        if (pool->ephemeral_os_disk && size.lacks_local_disk)
            return sr_refuse(checker, &pool->section, "ephemeral_os_disk",
                             "%s has no local disk; remove ephemeral_os_disk, or choose a size "
                             "with a \"d\" after its number, like Standard_D4ds_v5",
                             name);
    }
    return 0;
}

static int check_infiniband(const struct sr_checker *checker, const struct sr_pool *pool)
{
    const struct sr_section *section = &pool->section;
    if (pool->spot)
        return sr_refuse(checker, section, "spot",
                         "InfiniBand needs an availability set, which takes no spot VMs; "
                         "remove spot or infiniband");
    if (pool->max_nodes > MAX_AVAILABILITY_SET)
        return sr_refuse(checker, section, pool->max_cores ? "max_cores" : "max_nodes",
                         "InfiniBand needs an availability set, which takes %d VMs and not %" PRId64
                         "; lower the limit, or split the pool",
                         MAX_AVAILABILITY_SET, pool->max_nodes);
    sr_strv_foreach (region, &pool->regions) {
        if (strpbrk(sr_regional_value(&pool->zones, region) ?: "", DIGITS))
            return sr_refuse(checker, section, sr_key_in(pool, "zones", region),
                             "InfiniBand needs an availability set, which has no zones; "
                             "remove zones or infiniband");
        if (!read_size_name(pool, region).has_rdma)
            return sr_refuse(checker, section, sr_key_in(pool, "size", region),
                             "%s has no InfiniBand; choose a size with an \"r\" after its number, "
                             "like Standard_HB120rs_v3",
                             sr_regional_value(&pool->size, region));
    }
    return 0;
}

static int check_tags(const struct sr_checker *checker, const struct sr_pool *pool)
{
    for (size_t i = 0; i < pool->tags.count; i++) {
        const char *tag = pool->tags.items[i];
        int length = (int)strcspn(tag, "=");
        if (strncasecmp(tag, OUR_TAGS, strlen(OUR_TAGS)) == 0)
            return sr_refuse(checker, &pool->section, "tags",
                             "names that start with " OUR_TAGS " are reserved; choose another");
        if (length > MAX_TAG_NAME || strlen(tag + length + 1) > MAX_TAG_VALUE)
            return sr_refuse(checker, &pool->section, "tags",
                             "\"%.40s...\" is too long; a name takes %d characters, and a value %d",
                             tag, MAX_TAG_NAME, MAX_TAG_VALUE);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strncasecmp(tag, pool->tags.items[earlier], length + 1) == 0)
                return sr_refuse(checker, &pool->section, "tags",
                                 "the tag \"%.*s\" is listed twice; remove one", length, tag);
    }
    return 0;
}

int sr_check_pool_vms(const struct sr_checker *checker, struct sr_pool *pool)
{
    if (check_coverage(checker, pool) < 0 || sr_size_pool(checker, pool) < 0 ||
        check_price(checker, pool) < 0 || (pool->infiniband && check_infiniband(checker, pool) < 0))
        return -1;
    return check_tags(checker, pool);
}
