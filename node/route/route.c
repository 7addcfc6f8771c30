/* Chooses a run's route, starts the program that opens its stream, and says how that went. */
#include "node/route/route.h"

#include <fcntl.h>
#include <sys/file.h>

#include "lib/config/mount_copies.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/report/notices.h"
#include "node/route/ssh.h"

#define TOLD_FLAG "no-stream"
#define STREAMED_FLAG "streamed"
#define CONNECT_PROGRAM SR_PKGLIBEXECDIR "/sregion-connect"

/* Through the mount, this many take about as long as a login. */
enum { WORTH_A_LOGIN = 8 };

static const char *receiver_of(const struct sr_node_config *node)
{
    return node->stream_receiver ?: SR_RECEIVER_PROGRAM;
}

static void exec_ssh(const struct sr_config *config, const char *role, const char *command)
{
    /* Relative, since the whole path may be too long for a socket. */
    const char *options[] = {"-oControlPath=" SR_LOGIN_SOCKET, role, NULL};
    SR_STRV struct sr_strv argv = {0};
    if (sr_ssh_to_named_host(&argv, config->node.stream_host, options) == 0 &&
        (!command || sr_strv_add(&argv, command) == 0))
        execvp(argv.items[0], argv.items);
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
    const struct sr_config *config = context;
    await_login();
    exec_ssh(config, "-oControlMaster=no", receiver_of(&config->node));
}

int sr_route_list_connect(const struct sr_config *config, struct sr_strv *argv)
{
    const struct sr_node_config *node = &config->node;
    const char *to_named[] = {"host", node->stream_host, receiver_of(node), NULL};
    const char *to_any[] = {"auto", config->self.controller, node->stream_receiver, NULL};
    if (sr_strv_add(argv, CONNECT_PROGRAM) < 0)
        return -1;
    for (const char **word = node->stream_host ? to_named : to_any; *word; word++)
        if (sr_strv_add(argv, *word) < 0)
            return -1;
    return 0;
}

static void exec_connect(const void *config)
{
    SR_STRV struct sr_strv argv = {0};
    if (sr_route_list_connect(config, &argv) == 0)
        execv(CONNECT_PROGRAM, argv.items);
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

bool sr_is_on_other_copy(const struct sr_config *config, const char *path)
{
    const char *region = config->regions[0].section.name;
    const struct sr_mount *share = sr_node_share_at(config, region, path);
    return share && !sr_mount_has_home_copy(config, share, region);
}

static int check_may_stream(const struct sr_config *config, const struct sr_run *run,
                            struct sr_error *err)
{
    SR_SUBMIT_HOST struct sr_submit_host host = {0};
    if (!sr_is_in_remote_region(config))
        return sr_fail(err, "the node is in the home region");
    if (sr_is_on_other_copy(config, run->destination))
        return sr_fail(err, "the job's directory is on another copy than the home region has");
    if (config->node.stream_choice == SR_STREAM_NONE)
        return sr_fail(err, "stream_host is none");
    return config->node.stream_host ? 0 : sr_submit_host_parse(run->submit_host, &host, err);
}

bool sr_route_may_stream(const struct sr_config *config, const struct sr_run *run,
                         struct sr_error *why_not)
{
    return check_may_stream(config, run, why_not) == 0;
}

struct sr_route sr_route_choose(const struct sr_config *config, const struct sr_run *run)
{
    bool is_named = config->node.stream_host;
    struct sr_route route = {.context = config,
                             .submit_host = run->submit_host,
                             .min_files = is_named ? 0 : WORTH_A_LOGIN};
    if (sr_route_may_stream(config, run, &route.failure))
        route.exec = is_named ? exec_receiver : exec_connect;
    snprintf(route.directory, sizeof(route.directory), "%s/" SR_LOGIN_DIR, run->data_dir);
    return route;
}

void sr_route_report(const struct sr_config *config, const struct sr_run *run,
                     const struct sr_route *route)
{
    if (route->has_delivered)
        sr_run_raise_flag(run, STREAMED_FLAG);
    if (!route->has_failed || !sr_run_raise_flag(run, TOLD_FLAG))
        return;
    if (!config->node.stream_host) {
        sr_log(LOG_INFO, "job %s: files take the mount: %s", run->label, route->failure.text);
        return;
    }
    SR_FREE char *line = sr_format("the stream to %s failed, so files take the slower mount: %s",
                                   config->node.stream_host, route->failure.text);
    if (!line)
        return;
    sr_log(LOG_WARNING, "job %s: %s", run->label, line);
    sr_tell(run, "%s", line);
}

char *sr_route_describe(const struct sr_config *config, const struct sr_run *run, bool has_streamed,
                        const char *why_not)
{
    struct sr_error cause;
    SR_SUBMIT_HOST struct sr_submit_host host = {0};
    if (!sr_route_may_stream(config, run, &cause))
        why_not = cause.text;
    if (!has_streamed && !sr_run_has_flag(run, STREAMED_FLAG))
        return sr_format("by the mount (%s%s)", *why_not ? "no stream: " : "",
                         *why_not ? why_not : "the files did not call for the stream");
    sr_submit_host_parse(run->submit_host, &host, &cause);
    return sr_format("by the stream to %s%s%s%s", config->node.stream_host ?: host.name,
                     *why_not ? " and then the mount (" : "", why_not, *why_not ? ")" : "");
}
