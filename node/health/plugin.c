/* Reads the node's plugstack.conf as slurmstepd would, and adds an include for our plugin if it
 * is missing. */
#include "node/health/plugin.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lib/config/config.h"
#include "lib/slurm/conf_file.h"
#include "lib/slurm/plugstack.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

#define SLURM_CONF SR_SLURMD_CONF_DIR "/slurm.conf"
#define FALLBACK_NAME "plugstack-fallback.conf"
#define FALLBACK SR_NODE_CONF_DIR "/" FALLBACK_NAME

struct stack {
    char *path;
    struct sr_strv lines;
    const char *ours; /* among them */
};

static void clear_stack(struct stack *stack)
{
    free(stack->path);
    sr_strv_clear(&stack->lines);
}

static int check_stack(const char *skipped, struct stack *stack, struct sr_error *err)
{
    SR_STRV struct sr_strv settings = {0};
    if (sr_slurm_conf_read(SLURM_CONF, NULL, &settings, err) < 0)
        return -1;
    if (!settings.count)
        return sr_fail(err, "slurmd has left no \"" SLURM_CONF "\"");
    SR_FREE char *path = sr_plugstack_path(SLURM_CONF, &settings);
    if (!path)
        return sr_fail_memory(err);
    if (sr_slurm_conf_read(path, skipped, &stack->lines, err) < 0)
        return -1;
    stack->path = SR_TAKE(path);
    stack->ours = sr_plugstack_find(&stack->lines, SR_SPANK_PLUGIN);
    if (!sr_plugstack_requires(stack->ours))
        return sr_fail(err, "\"%s\" on this node does not require " SR_SPANK_PLUGIN, stack->path);
    return 0;
}

int sr_plugin_check(void *unused, struct sr_error *err)
{
    (void)unused;
    SR_CLEANUP(clear_stack) struct stack stack = {0};
    return access(SLURM_CONF, F_OK) < 0 ? 0 : check_stack(FALLBACK_NAME, &stack, err);
}

static bool is_on(const struct stat *file, const char *directory)
{
    struct stat other;
    return stat(directory, &other) == 0 && other.st_dev == file->st_dev;
}

/* A file on a share is the site's own, and other hosts read it too. */
static int make_local_directory(const char *path, struct sr_error *err)
{
    struct stat found;
    SR_FREE char *copy = realpath(path, NULL) ?: strdup(path);
    SR_FREE char *directory = copy ? strdup(dirname(copy)) : NULL;
    if (!directory)
        return sr_fail_memory(err);
    for (char *nearest = copy; stat(nearest, &found) < 0 && !sr_equal(nearest, "/");)
        nearest = dirname(nearest);
    if (!is_on(&found, "/etc") && !is_on(&found, SR_SLURMD_CONF_DIR))
        return sr_fail(err, "\"%s\" does not require " SR_SPANK_PLUGIN ", and is on a share", path);
    return sr_make_directories(directory, 0755, err);
}

int sr_plugin_restore(bool *is_alone, struct sr_error *err)
{
    static const char line[] = SR_PLUGSTACK_LINE "\n";
    SR_CLEANUP(clear_stack) struct stack first = {0};
    SR_CLEANUP(clear_stack) struct stack stack = {0};
    *is_alone = false;
    if (check_stack(NULL, &first, err) == 0) {
        *is_alone = sr_plugstack_has_only_ours(first.path);
        return 0;
    }
    /* Slurm would load the plugin twice if two steps each added it. */
    SR_CLOSE int lock = open(SR_NODE_CONF_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return sr_fail(err, "cannot lock \"" SR_NODE_CONF_DIR "\": %m");
    if (check_stack(NULL, &stack, err) == 0)
        return 0;
    if (!stack.path || stack.ours || *stack.path != '/' ||
        make_local_directory(stack.path, err) < 0 ||
        sr_file_replace(FALLBACK, line, strlen(line), 0644, err) < 0)
        return -1;
    return sr_slurm_conf_append(stack.path, "include " FALLBACK, err);
}
