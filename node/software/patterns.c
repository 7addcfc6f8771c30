/* Makes software_paths absolute. The daemon knows home by its path without links, whereas the admin
 * and the user database may name it through one. */
#include "node/software/patterns.h"

#include <pwd.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/fs/user.h"

#define SPECIAL "*?[\\"

static char *quote(const char *path)
{
    char *quoted = malloc(2 * strlen(path) + 1);
    if (!quoted)
        return NULL;
    char *end = quoted;
    for (; *path; *end++ = *path++)
        if (strchr(SPECIAL, *path))
            *end++ = '\\';
    *end = '\0';
    return quoted;
}

/* It stops where the path enters home. Links there are the user's, and cost round trips. */
static char *resolve(const char *path, const char *covered)
{
    for (const char *rest = path; *rest && !sr_path_below(path, covered);) {
        rest = strchrnul(rest + 1, '/');
        SR_FREE char *start = strndup(path, rest - path);
        SR_FREE char *real = start ? realpath(start, NULL) : NULL;
        if (!real)
            break;
        if (sr_path_below(real, covered))
            return sr_format("%s%s", real, rest);
    }
    return strdup(path);
}

/* The length of the whole names at the pattern's start that stand for themselves. */
static size_t literal_length(const char *pattern)
{
    size_t length = strcspn(pattern, SPECIAL);
    while (length > 0 && pattern[length] && pattern[length] != '/')
        length--;
    return length;
}

static char *without_final_slashes(const char *path)
{
    size_t length = strlen(path);
    while (length > 0 && path[length - 1] == '/')
        length--;
    return strndup(path, length);
}

char *sr_software_pattern(const char *path, const char *home, const char *covered)
{
    bool is_in_home = *path == '~';
    const char *rest = path + (is_in_home ? 1 : literal_length(path));
    SR_FREE char *start = is_in_home ? without_final_slashes(home) : strndup(path, rest - path);
    SR_FREE char *real = start ? resolve(start, covered) : NULL;
    SR_FREE char *quoted = real ? quote(real) : NULL;
    return quoted ? sr_format("%s%s", quoted, rest) : NULL;
}

int sr_software_patterns(const struct sr_strv *paths, const char *covered, struct sr_strv *patterns,
                         struct sr_error *err)
{
    SR_FREE char *home = NULL;
    sr_strv_foreach (path, paths) {
        const struct passwd *user = *path == '~' && !home ? getpwuid(sr_user_uid()) : NULL;
        if (user && *user->pw_dir == '/' && !(home = strdup(user->pw_dir)))
            return sr_fail_memory(err);
        if (*path == '~' && !home)
            continue;
        SR_AS_USER;
        if (sr_strv_take(patterns, sr_software_pattern(path, home, covered)) < 0)
            return sr_fail_memory(err);
    }
    return 0;
}
