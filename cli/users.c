#include "cli/users.h"

#include <pwd.h>

#include "lib/slurm/client.h"
#include "lib/util/cleanup.h"

const char *sr_user_name(uid_t uid)
{
    const struct passwd *user = getpwuid(uid);
    return user ? user->pw_name : "?";
}

int sr_is_admin(bool *is_admin, struct sr_error *err)
{
    struct sr_controller controller = {0};
    int result = geteuid() == 0 ? 0 : sr_slurm_controller_load(&controller, err);
    *is_admin = geteuid() == controller.uid;
    free(controller.servers);
    return result;
}

int sr_start_as_admin(struct sr_program *program, struct sr_error *err)
{
    bool is_admin;
    sr_slurm_start();
    if (sr_is_admin(&is_admin, err) < 0)
        return -1;
    return is_admin ? sr_program_start(program, "", err)
                    : sr_fail(err, "this command is for root and Slurm's user");
}
