/* Finds the line of the key that a check refuses, and puts it before the message. */
#include "lib/config/checker.h"

#include <stdarg.h>

#include "lib/config/keys.h"
#include "lib/util/text.h"

int sr_refuse(const struct sr_checker *checker, const struct sr_section *section, const char *key,
              const char *format, ...)
{
    struct sr_error *err = checker->err;
    const struct sr_setting *setting = sr_section_setting(section, key);
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof(err->text), format, args);
    va_end(args);
    if (!section->line)
        return sr_fail_within(err, "%s: [%s]", checker->config->path, section->kind->name);
    return sr_fail_within(err, "%s:%d: [%s%s%s]", checker->config->path,
                          setting ? setting->line : section->line, section->kind->name,
                          section->name ? " " : "", section->name ? section->name : "");
}

const char *sr_key_in(const struct sr_pool *pool, const char *key, const char *region)
{
    SR_FREE char *name = sr_format("%s.%s", key, region);
    const struct sr_setting *setting = sr_section_setting(&pool->section, name);
    return setting ? setting->name : key;
}
