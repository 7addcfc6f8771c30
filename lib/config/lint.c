/* Looks in values for unclosed or curly quotes, invisible characters, other encodings and other
 * syntaxes' comments. */
#include "lib/config/lint.h"

#include "lib/config/keys.h"
#include "lib/util/text.h"
#include "lib/util/utf8.h"

#define QUOTES "\"'"

static bool has_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

#define HAS_ANY(text, ...) has_any(text, (const char *const[]){__VA_ARGS__, NULL})

static bool is_utf8(const char *text)
{
    SR_FREE char *fixed = sr_utf8_fix(strdup(text));
    return !fixed || sr_equal(fixed, text);
}

const char *sr_setting_lint(const struct sr_setting *setting)
{
    const char *text = setting->text;
    const char *closing = *text && strchr(QUOTES, *text) ? strchr(text + 1, *text) : text;
    if (!closing)
        return "a quote is not closed";
    if (setting->key->is_prose && !is_utf8(text))
        return "the value is in another encoding; save the file as UTF-8";
    if (closing != text && !closing[1])
        return NULL;
    if (HAS_ANY(text, "\u2018", "\u201c", "\u201d", "\u201e") || sr_after_prefix(text, "\u2019"))
        return "the value has curly quotes; use straight ones, or none";
    if (HAS_ANY(text, "\u00a0", "\u200b", "\u202f", "\ufeff"))
        return "the value has a no-break space or another invisible character; retype it";
    if (HAS_ANY(text, " // ", " /* ") || (!setting->key->is_prose && HAS_ANY(text, "; ", "# ")))
        return "a comment starts with a blank and then ; or #. If this is none, put the value in "
               "quotes";
    return NULL;
}

int sr_config_lint(const struct sr_checker *checker)
{
    const struct sr_section *section;
    for (size_t i = 0; (section = sr_config_section_at(checker->config, i)); i++) {
        for (size_t j = 0; j < section->setting_count; j++) {
            const char *name = section->settings[j].name;
            const char *mistake = sr_setting_lint(&section->settings[j]);
            if (mistake)
                return sr_refuse(checker, section, name, "%s: %s", name, mistake);
        }
    }
    return 0;
}
