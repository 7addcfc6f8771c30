/* Starts munged, slurmd and our watchers: through units under systemd, else directly. */
#include <pwd.h>

#include "lib/azure/vault.h"
#include "lib/job/step.h"
#include "lib/util/file.h"
#include "lib/util/spawn.h"
#include "lib/util/systemd.h"
#include "lib/util/text.h"
#include "node/boot/parts.h"

#define STEPD_PROGRAM SR_PKGLIBEXECDIR "/sregion-slurmstepd"
#define MUNGE_KEY "/etc/munge/munge.key"
#define MUNGE_RUN_DIR "/run/munge"
#define SLURMD_DROP_IN_DIR "/run/systemd/system/slurmd.service.d"

enum { START_TIMEOUT_MS = 120000, LEAST_KEY_BYTES = 32 };

static const struct passwd *munge_user(struct sr_error *err)
{
    const struct passwd *user = getpwnam("munge");
    if (!user)
        sr_error_set(err, "the image has no user \"munge\"; install munge in it");
    return user;
}

static int write_key(const unsigned char *key, size_t length, struct sr_error *err)
{
    const struct passwd *user = munge_user(err);
    if (length < LEAST_KEY_BYTES)
        return sr_fail(err, "the secret is too short for a munge key; store the key in base64");
    if (!user || sr_file_replace(MUNGE_KEY, key, length, 0400, err) < 0)
        return -1;
    if (lchown(MUNGE_KEY, user->pw_uid, user->pw_gid) < 0)
        return sr_fail(err, "cannot give \"" MUNGE_KEY "\" to munge: %m");
    return 0;
}

int sr_install_munge_key(const struct sr_config *config, struct sr_error *err)
{
    SR_FREE unsigned char *key = NULL;
    size_t length = 0;
    if (!config->node.munge_key) {
        if (access(MUNGE_KEY, F_OK) < 0)
            return sr_fail(err,
                           "the image has no " MUNGE_KEY "; add it, or set munge_key in [node]");
        return 0;
    }
    if (sr_vault_read_secret(config, config->node.munge_key, &key, &length, err) < 0)
        return -1;
    int result = write_key(key, length, err);
    explicit_bzero(key, length);
    return result;
}

int sr_start_munged(struct sr_error *err)
{
    if (sr_has_systemd())
        return sr_systemctl("restart", "munge.service", err);
    const struct passwd *user = munge_user(err);
    if (!user || sr_make_directories(MUNGE_RUN_DIR, 0755, err) < 0)
        return -1;
    if (chown(MUNGE_RUN_DIR, user->pw_uid, user->pw_gid) < 0)
        return sr_fail(err, "cannot give \"" MUNGE_RUN_DIR "\" to munge: %m");
    const struct sr_command munged = {(const char *[]){"munged", NULL},
                                      .timeout_ms = START_TIMEOUT_MS, .as_user = true,
                                      .uid = user->pw_uid, .gid = user->pw_gid};
    return sr_command_run(&munged, NULL, err);
}

/* The packaged unit wants a local slurm.conf. Its other settings, such as Delegate, stay.
 * Files under /run are gone after a reboot, so slurmd never starts before home is mounted. Steps
 * need the config that slurmd keeps there, also while it restarts. */
static int start_slurmd_unit(const char *name, const char *controller, struct sr_error *err)
{
    SR_FREE char *text = sr_format("[Unit]\nConditionPathExists=\n"
                                   "[Service]\nType=simple\nRestart=on-failure\nRestartSec=10\n"
                                   "RuntimeDirectoryPreserve=yes\nExecStart=\n"
                                   "ExecStart=/usr/bin/env slurmd -D -b -d \"" STEPD_PROGRAM
                                   "\" -N %s --conf-server %s\n",
                                   name, controller);
    if (!text)
        return sr_fail_memory(err);
    if (sr_make_directories(SLURMD_DROP_IN_DIR, 0755, err) < 0 ||
        sr_file_replace(SLURMD_DROP_IN_DIR "/sregion.conf", text, strlen(text), 0644, err) < 0 ||
        sr_systemctl("daemon-reload", NULL, err) < 0)
        return -1;
    return sr_systemctl("restart", "slurmd.service", err);
}

/* With -b, slurmctld takes the node as freshly booted, whatever its clock says. */
int sr_start_slurmd(const struct sr_config *config, struct sr_error *err)
{
    const struct sr_self_config *self = &config->self;
    if (sr_install_plugstack(config, err) < 0)
        return -1;
    sr_take_own_address(config);
    if (sr_has_systemd())
        return start_slurmd_unit(self->name, self->controller, err);
    static const char stepd[] = STEPD_PROGRAM;
    const char *argv[] = {"slurmd",         "-d", stepd, "-b", "-N", self->name, "--conf-server",
                          self->controller, NULL};
    return sr_command_run(&(struct sr_command){argv, .timeout_ms = START_TIMEOUT_MS}, NULL, err);
}

static int start_watcher_unit(const char *command, struct sr_error *err)
{
    SR_FREE char *unit = sr_format("sregion-%s.service", command);
    SR_FREE char *path = unit ? sr_format("/run/systemd/system/%s", unit) : NULL;
    SR_FREE char *text = sr_format("[Service]\nExecStart=\"" SR_NODE_PROGRAM "\" %s\n"
                                   "Restart=on-failure\nRestartSec=5\nOOMScoreAdjust=-900\n",
                                   command);
    if (!path || !text)
        return sr_fail_memory(err);
    if (sr_file_replace(path, text, strlen(text), 0644, err) < 0 ||
        sr_systemctl("daemon-reload", NULL, err) < 0)
        return -1;
    return sr_systemctl("restart", unit, err);
}

int sr_start_watcher(const char *command, struct sr_error *err)
{
    static const char program[] = SR_NODE_PROGRAM;
    if (sr_has_systemd())
        return start_watcher_unit(command, err);
    const char *argv[] = {"setsid", "--fork", program, command, NULL};
    return sr_command_run(&(struct sr_command){argv, .timeout_ms = START_TIMEOUT_MS}, NULL, err);
}
