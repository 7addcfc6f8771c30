/* Reads the NAME=VALUE arguments of a call from the SPANK plugin. */
#include "lib/util/text.h"
#include "node/step/commands.h"

static const char *value_of(const char *argument, const char *name)
{
    const char *rest = sr_after_prefix(argument, name);
    return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *sr_argument(const struct sr_call *call, const char *name)
{
    for (char **argument = call->arguments; *argument; argument++)
        if (value_of(*argument, name))
            return value_of(*argument, name);
    return NULL;
}

int64_t sr_number_argument(const struct sr_call *call, const char *name)
{
    const char *value = sr_argument(call, name);
    return value ? strtoll(value, NULL, 10) : 0;
}

int sr_all_arguments(const struct sr_call *call, const char *name, struct sr_strv *values)
{
    for (char **argument = call->arguments; *argument; argument++)
        if (value_of(*argument, name) && sr_strv_add(values, value_of(*argument, name)) < 0)
            return -1;
    return 0;
}
