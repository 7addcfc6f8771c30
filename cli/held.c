/* sregion held: output that waits on a node. */
#include <getopt.h>
#include <inttypes.h>
#include <pwd.h>
#include <time.h>

#include "cli/commands.h"
#include "lib/slurm/client.h"
#include "lib/slurm/held.h"
#include "lib/util/json.h"
#include "lib/util/strv.h"
#include "lib/util/text.h"
#include "lib/util/units.h"

#define COLUMNS "%-10s %-12s %-28s %-19s %s\n"

static const char *user_name(uid_t uid)
{
    const struct passwd *user = getpwuid(uid);
    return user ? user->pw_name : "?";
}

static int print_row(const struct sr_held *held, void *context, struct sr_error *err)
{
    char until[32];
    struct tm local;
    (void)context;
    strftime(until, sizeof(until), "%FT%T", localtime_r(&held->until, &local));
    SR_FREE char *job = sr_format("%u", held->job_id);
    if (!job)
        return sr_fail_memory(err);
    printf(COLUMNS "    %s\n", job, user_name(held->uid), held->node, until, held->directory,
           held->reason);
    return 0;
}

static int add_object(const struct sr_held *held, void *list, struct sr_error *err)
{
    cJSON *object = cJSON_CreateObject();
    if (cJSON_AddItemToArray(list, object) && sr_json_put_integer(object, "job", held->job_id) &&
        sr_json_put_text(object, "user", user_name(held->uid)) &&
        sr_json_put_text(object, "node", held->node) &&
        sr_json_put_integer(object, "until", held->until) &&
        sr_json_put_text(object, "directory", held->directory) &&
        sr_json_put_text(object, "reason", held->reason))
        return 0;
    return sr_fail_memory(err);
}

static int print_json(struct sr_error *err)
{
    SR_JSON cJSON *json = cJSON_CreateObject();
    if (sr_slurm_held_list_outputs(add_object, cJSON_AddArrayToObject(json, "held"), err) < 0)
        return -1;
    SR_FREE char *text = cJSON_Print(json);
    if (!text)
        return sr_fail_memory(err);
    puts(text);
    return 0;
}

struct release {
    int64_t job_id;
    struct sr_strv nodes;
};

static int release_if_named(const struct sr_held *held, void *context, struct sr_error *err)
{
    struct release *release = context;
    if (held->job_id != release->job_id)
        return 0;
    if (sr_slurm_held_release(held, err) < 0)
        return -1;
    if (sr_strv_has(&release->nodes, held->node))
        return 0;
    printf("Released the output of job %u on %s. What cannot go home now is discarded.\n",
           held->job_id, held->node);
    return sr_strv_add(&release->nodes, held->node) < 0 ? sr_fail_memory(err) : 0;
}

static int release_job(const char *job, struct sr_error *err)
{
    struct release release = {0};
    if (sr_parse_count(job, &release.job_id, err) < 0)
        return sr_fail_within(err, "--release takes a job id from `sregion held`");
    int result = sr_slurm_held_list(release_if_named, &release, err);
    SR_STRV struct sr_strv nodes = release.nodes;
    return result < 0 || nodes.count ? result : sr_fail(err, "no output of job %s is held", job);
}

int sr_command_held(int argc, char **argv, struct sr_error *err)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"release", required_argument, NULL, 'r'}, {0}};
    int option = getopt_long(argc, argv, "", options, NULL);
    if (option == '?' || optind < argc)
        return SR_BAD_USAGE;
    sr_slurm_start();
    if (option != -1)
        return option == 'j' ? print_json(err) : release_job(optarg, err);
    printf(COLUMNS, "JOBID", "USER", "NODE", "UNTIL", "DIRECTORY");
    return sr_slurm_held_list_outputs(print_row, NULL, err);
}
