/* Finds out who runs a command, and what Slurm's PrivateData hides from that user. It also loads
 * the config, for users and for admins. */
#include "cli/caller.h"

#include <pwd.h>

#include "lib/config/load.h"
#include "lib/slurm/client.h"
#include "lib/slurm/last_good.h"
#include "lib/util/cleanup.h"
#include "lib/util/text.h"
#include "lib/util/utf8.h"

/* A report of cost asks for the same few users a million times, perhaps of a directory server. */
const char *sr_user_name(uid_t uid)
{
    static struct known_user {
        uid_t uid;
        char *name;
    } users[4093];
    struct known_user *known = &users[uid % SR_COUNT(users)];
    if (!known->name || known->uid != uid) {
        const struct passwd *user = getpwuid(uid);
        free(known->name);
        known->uid = uid;
        known->name = user ? sr_utf8_fix(strdup(user->pw_name)) : sr_format("%u", uid);
    }
    return known->name ?: "?";
}

int sr_viewer_load(struct sr_viewer *viewer, struct sr_error *err)
{
    struct sr_controller controller = {0};
    int result = geteuid() == 0 ? 0 : sr_slurm_controller_load(&controller, err);
    bool is_admin = geteuid() == controller.uid;
    *viewer = (struct sr_viewer){is_admin, !is_admin && controller.hides_jobs,
                                 !is_admin && controller.hides_reservations};
    free(controller.servers);
    return result;
}

static void warn_of_flaw(const struct sr_config *config)
{
    SR_FREE char *line = config && config->flaw ? sr_printable(config->flaw) : NULL;
    if (line)
        fprintf(stderr, "sregion: warning: %s\n", line);
}

struct sr_config *sr_load_users_config(struct sr_error *err)
{
    struct sr_config *config = sr_config_load_in_force(err);
    SR_FREE char *path = config ? NULL : sr_config_default_path();
    warn_of_flaw(config);
    if (path && access(path, F_OK) < 0 && errno == ENOENT)
        sr_error_set(
            err,
            "this host has no \"%s\"; an admin can copy it and its .sizes file from the controller",
            path);
    return config;
}

int sr_start_as_admin(struct sr_program *program, struct sr_error *err)
{
    struct sr_viewer viewer;
    sr_slurm_start();
    if (sr_viewer_load(&viewer, err) < 0)
        return -1;
    program->is_hurried = true;
    if (!viewer.is_admin)
        return sr_fail(err, "this command is for root and Slurm's user");
    int result = sr_program_start(program, "", err);
    warn_of_flaw(program->config);
    return result;
}
