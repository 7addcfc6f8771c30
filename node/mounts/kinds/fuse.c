/* Builds a FUSE program's command line and environment, with the admin's options as flags. */
#include "node/mounts/kinds/fuse.h"

#include <libmount.h>
#include <sys/param.h>

#include "lib/util/spawn.h"
#include "lib/util/text.h"
#include "lib/util/units.h"

int sr_fuse_add(struct sr_recipe *recipe, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *word = sr_vformat(format, args);
    va_end(args);
    return sr_strv_take(&recipe->argv, word);
}

static int add_flags(struct sr_recipe *recipe, const char *options)
{
    char *name, *value;
    size_t name_length, value_length;
    for (char *rest = (char *)(options ?: "");
         mnt_optstr_next_option(&rest, &name, &name_length, &value, &value_length) == 0;) {
        size_t skipped = strspn(name, " \t-");
        /* Quotes keep a value's commas together. */
        if (value_length >= 2 && *value == '"' && value[value_length - 1] == '"') {
            value++;
            value_length -= 2;
        }
        if (skipped < name_length &&
            sr_fuse_add(recipe, "--%.*s%s%.*s", (int)(name_length - skipped), name + skipped,
                        value ? "=" : "", (int)value_length, value ?: "") < 0)
            return -1;
    }
    return 0;
}

/* With this HOME, a program finds none of root's own logins, and needs no writable root. */
int sr_fuse_begin(const struct sr_share_spec *spec, const char *command, struct sr_recipe *recipe)
{
    if (sr_strv_add(&recipe->environment, SR_SYSTEM_PATH) < 0 ||
        sr_strv_take(&recipe->environment, sr_format("HOME=%s", spec->share->private_dir)) < 0 ||
        sr_strv_add(&recipe->argv, spec->kind->program) < 0 ||
        (command && sr_strv_add(&recipe->argv, command) < 0) ||
        add_flags(recipe, spec->kind->defaults) < 0)
        return -1;
    return add_flags(recipe, spec->options);
}

int64_t sr_fuse_cache_mib(const struct sr_share_spec *spec)
{
    return MAX(spec->share->cache_limit / SR_MIB, 1);
}
