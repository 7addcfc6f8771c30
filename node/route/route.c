/* Chooses a run's route, and builds the ssh command lines of the stream route. */
#include "node/route/route.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>

#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/report/notices.h"

#define TOLD_FLAG "no-stream"
#define USUAL_RECEIVER SR_PKGLIBEXECDIR "/sregion-receive"

/* With -F, ssh reads the admin's settings, and none of the user's. */
static const char *const ssh[] = {
    "ssh",
    "-aTx",
    "-F/etc/ssh/ssh_config",
    "-oBatchMode=yes",
    "-oStrictHostKeyChecking=yes",
    "-oUserKnownHostsFile=/dev/null",
    "-oUpdateHostKeys=no",
    "-oClearAllForwardings=yes",
    "-oControlPersist=no",
    ("-oControlPath=" SR_LOGIN_SOCKET), /* relative: the whole path may be too long for a socket */
    "-oConnectTimeout=10",
    "-oServerAliveInterval=4",
    "-oServerAliveCountMax=3",
    "-oLogLevel=ERROR",
};

static const char *const usual_keys[] = {"-i~/.ssh/id_ed25519", "-i~/.ssh/id_ecdsa",
                                         "-i~/.ssh/id_rsa"};

/* Left to itself, ssh looks for some thirty files at home, at a round trip each. */
static size_t add_keys(const char **argv)
{
    SR_STRV struct sr_strv names = {0};
    const struct passwd *user = getpwuid(getuid());
    SR_FREE char *path = user ? sr_path_join(user->pw_dir, ".ssh") : NULL;
    SR_CLOSE int directory = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    size_t count = 0;
    if (directory < 0 || sr_list_names(directory, &names) < 0)
        return 0;
    for (size_t i = 0; i < SR_COUNT(usual_keys); i++)
        if (sr_strv_has(&names, sr_path_name(usual_keys[i])))
            argv[count++] = usual_keys[i];
    return count;
}

static void exec_ssh(const struct sr_node_config *node, const char *role, const char *command)
{
    const char *argv[SR_COUNT(ssh) + SR_COUNT(usual_keys) + 5] = {0};
    const char **next = mempcpy(argv, ssh, sizeof(ssh));
    *next++ = role;
    next += add_keys(next);
    *next++ = "--";
    *next++ = node->stream_host;
    *next = command;
    execvp(argv[0], (char *const *)argv);
}

/* One that is under way has locked the route's directory (login.c). Where the run has none, we are
 * in "/", which anybody may lock. */
static void await_login(void)
{
    struct stat status;
    SR_CLOSE int directory = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fstat(directory, &status) == 0 && (status.st_mode & S_IRWXO) == 0)
        flock(directory, LOCK_SH);
}

/* If no login is on offer, ssh makes its own. */
static void exec_receiver(const void *context)
{
    const struct sr_node_config *node = context;
    await_login();
    exec_ssh(node, "-oControlMaster=no",
             node->stream_receiver ? node->stream_receiver : USUAL_RECEIVER);
}

void sr_route_offer_login(const void *context)
{
    exec_ssh(context, "-MN", NULL);
}

void sr_route_withdraw_login(const void *context)
{
    exec_ssh(context, "-Ostop", NULL);
}

bool sr_is_in_remote_region(const struct sr_config *config)
{
    return !sr_equal(config->regions[0].section.name, config->cluster.home_region);
}

struct sr_route sr_route_choose(const struct sr_config *config, const struct sr_run *run)
{
    struct sr_route route = {
        .exec = sr_is_in_remote_region(config) && config->node.stream_host ? exec_receiver : NULL,
        .context = &config->node};
    snprintf(route.directory, sizeof(route.directory), "%s/" SR_LOGIN_DIR, run->data_dir);
    return route;
}

bool sr_route_may_stream(const struct sr_config *config, const struct sr_run *run,
                         struct sr_error *why_not)
{
    if (sr_route_choose(config, run).exec)
        return true;
    sr_error_set(why_not, sr_is_in_remote_region(config) ? "stream_host names no host"
                                                         : "the node is in the home region");
    return false;
}

void sr_route_become_stream(const struct sr_config *config, const struct sr_run *run)
{
    struct sr_route route = sr_route_choose(config, run);
    sr_link_become_command(&route);
}

void sr_route_report(const struct sr_config *config, const struct sr_run *run,
                     const struct sr_route *route)
{
    if (!route->has_failed || !sr_run_raise_flag(run, TOLD_FLAG))
        return;
    SR_FREE char *line = sr_format("the stream to %s failed, so files take the slower mount: %s",
                                   config->node.stream_host, route->failure.text);
    if (!line)
        return;
    sr_log(LOG_WARNING, "job %s: %s", run->label, line);
    sr_tell(run, "%s", line);
}
