/* The rules for [mount] sections, and for the pools that name them. */
#include "lib/config/check.h"
#include "lib/config/keys.h"
#include "lib/util/text.h"

/* clang-format off */
static const struct sr_form
    credentials = {"^(/.+|identity|https://[a-z0-9.-]+(:[0-9]+)?/secrets/[a-z0-9-]+(/[0-9a-f]*)?)$",
                   "a file's absolute path, \"identity\", or a URL like "
                   "https://VAULT.vault.azure.net/secrets/NAME"},
    secret_option = {"(^|[\"', ])-*([a-z0-9]+[_-])*"
                     "(pass|password2?|secret|key|token|sas|sas[_-]url) *="
                     "|[?&]sig=|://[^/,]*:[^/,]*@|(^|, *)user(name)?=[^,]*%", ""};
/* clang-format on */

static bool matches(const struct sr_form *form, const char *text)
{
    struct sr_error ignored;
    return sr_form_check(form, text, &ignored) == 0;
}

/* No message quotes the value: the submit plugin shows them to users. */
static int check_secrets_in(const struct sr_checker *checker, const struct sr_mount *mount,
                            const char *region)
{
    const char *place = sr_regional_value(&mount->credentials, region);
    const char *options = sr_regional_value(&mount->options, region);
    const char *source = sr_regional_value(&mount->source, region);
    if (place && !matches(&credentials, place))
        return sr_refuse(checker, &mount->section, "credentials",
                         "credentials says where the secret is, so in %s it must be %s", region,
                         credentials.description);
    bool is_in_source = source && matches(&secret_option, source);
    const char *key = is_in_source ? "source" : "options";
    if (is_in_source || (options && matches(&secret_option, options)))
        return sr_refuse(checker, &mount->section, key,
                         "a secret in the %s for %s would reach custom data; use "
                         "\"credentials = ...\"",
                         key, region);
    return 0;
}

static int check_mount(const struct sr_checker *checker, const struct sr_mount *mount)
{
    const struct sr_config *config = checker->config;
    if (!mount->source.everywhere && mount->source.regions.count == 0)
        return sr_refuse(checker, &mount->section, NULL, "add source or source.REGION");
    bool may_have_secret = mount->credentials.everywhere || mount->credentials.regions.count ||
                           mount->options.everywhere || mount->options.regions.count ||
                           mount->source.regions.count || strpbrk(mount->source.everywhere, "=@");
    for (size_t i = 0; may_have_secret && i < config->region_count; i++)
        if (check_secrets_in(checker, mount, config->regions[i].section.name) < 0)
            return -1;
    return 0;
}

/* A job that names no mount must find the same data wherever it lands. */
static int check_defaults(const struct sr_checker *checker, const struct sr_pool *pool)
{
    sr_strv_foreach (item, &pool->mounts) {
        int length = (int)strcspn(item, ":");
        const struct sr_mount *mount = sr_config_mount(checker->config, item, length);
        if (!mount)
            return sr_refuse(checker, &pool->section, "mounts", "there is no [mount %.*s]", length,
                             item);
        sr_strv_foreach (region, &pool->regions)
            if (!sr_regional_value(&mount->source, region))
                return sr_refuse(checker, &pool->section, "mounts",
                                 "a default mount must exist in all of the pool's regions; add "
                                 "source.%s to [mount %s]",
                                 region, mount->section.name);
    }
    return 0;
}

int sr_check_mounts(const struct sr_checker *checker)
{
    const struct sr_config *config = checker->config;
    for (size_t i = 0; i < config->mount_count; i++)
        if (check_mount(checker, &config->mounts[i]) < 0)
            return -1;
    for (size_t i = 0; i < config->pool_count; i++)
        if (check_defaults(checker, &config->pools[i]) < 0)
            return -1;
    return 0;
}
