/* sregion held: output that waits on a node. */
#include "cli/report/held.h"

#include <getopt.h>
#include <inttypes.h>

#include "cli/caller.h"
#include "cli/commands.h"
#include "cli/output/table.h"
#include "lib/power/deallocate.h"
#include "lib/power/run.h"
#include "lib/slurm/client.h"
#include "lib/util/log.h"
#include "lib/util/strv.h"
#include "lib/util/text.h"
#include "lib/util/units.h"

static const char *state_of(const struct sr_held_output *held)
{
    return sr_held_state_names[sr_held_state(held, time(NULL))];
}

int sr_held_add_row(const struct sr_held_output *held, void *table, struct sr_error *err)
{
    (void)err;
    sr_table_add(table, "%u", held->job_id);
    sr_table_add(table, "%s", sr_user_name(held->uid));
    sr_table_add(table, "%s", held->node);
    sr_table_add(table, "%s", state_of(held));
    sr_table_add_time(table, held->until);
    sr_table_add(table, "%s", held->directory);
    sr_table_note(table, "%s%s%s", held->reason, held->stays ? "; the VM stays and bills: " : "",
                  held->stays ?: "");
    return 0;
}

int sr_held_add_object(const struct sr_held_output *held, void *list, struct sr_error *err)
{
    cJSON *object = cJSON_CreateObject();
    if (cJSON_AddItemToArray(list, object) && sr_json_put_integer(object, "job", held->job_id) &&
        sr_json_put_text(object, "user", sr_user_name(held->uid)) &&
        sr_json_put_text(object, "node", held->node) &&
        sr_json_put_text(object, "state", state_of(held)) &&
        sr_json_put_number_if(object, "until", held->until, (double)held->until) &&
        sr_json_put_text(object, "directory", held->directory) &&
        sr_json_put_text(object, "reason", held->reason) &&
        sr_json_put_text_or_null(object, "vm_stays", held->stays))
        return 0;
    return sr_fail_memory(err);
}

static int print_json(struct sr_error *err)
{
    SR_JSON cJSON *json = cJSON_CreateObject();
    if (sr_slurm_held_list_outputs(sr_held_add_object, cJSON_AddArrayToObject(json, "held"), err) <
        0)
        return -1;
    return sr_print_json(json, err);
}

struct choice {
    int64_t job_id;
    struct sr_strv nodes;
};

static int release_if_named(const struct sr_held_output *held, void *context, struct sr_error *err)
{
    struct choice *release = context;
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
    struct choice release = {0};
    if (sr_parse_count(job, &release.job_id, err) < 0)
        return sr_fail_within(err, "--release takes a job id from `sregion held`");
    int result = sr_slurm_held_list(release_if_named, &release, err);
    SR_STRV struct sr_strv nodes = release.nodes;
    return result < 0 || nodes.count ? result : sr_fail(err, "no output of job %s is held", job);
}

static int note_if_named(const struct sr_held_output *held, void *context, struct sr_error *err)
{
    struct choice *choice = context;
    return held->job_id == choice->job_id && sr_strv_add_unique(&choice->nodes, held->node) < 0
               ? sr_fail_memory(err)
               : 0;
}

static int restart_node(struct sr_power_node *node)
{
    struct sr_error err;
    int is_started = sr_power_restart(node, &err);
    if (is_started < 0)
        sr_power_log(node, LOG_ERR, NULL, "cannot start the VM: %s", err.text);
    if (is_started < 0 && !isatty(STDERR_FILENO))
        fprintf(stderr, "sregion: cannot start the VM of %s: %s\n", node->id.name, err.text);
    if (is_started >= 0)
        printf(is_started
                   ? "Started the VM of %s, which sends its output home once it has booted.\n"
                   : "The VM of %s is running, and keeps trying to send its output home.\n",
               node->id.name);
    return is_started < 0 ? -1 : 0;
}

static bool in_any_phase(const struct sr_power_node *node)
{
    (void)node;
    return true;
}

static int retry_job(const char *job, struct sr_error *err)
{
    static const struct sr_power_operation restarting = {"start", in_any_phase,
                                                         .work = restart_node};
    SR_PROGRAM struct sr_program program = {0};
    struct choice choice = {0};
    if (sr_parse_count(job, &choice.job_id, err) < 0)
        return sr_fail_within(err, "--retry takes a job id from `sregion held`");
    sr_log_start("sregion");
    if (sr_start_as_admin(&program, err) < 0)
        return -1;
    int result = sr_slurm_held_list(note_if_named, &choice, err);
    SR_STRV struct sr_strv nodes = choice.nodes;
    if (result < 0 || nodes.count == 0)
        return result < 0 ? -1 : sr_fail(err, "no output of job %s is held", job);
    struct sr_power power = {.config = program.config, .operation = &restarting};
    return sr_power_run(&power, &nodes, &(struct sr_strv){0}, err);
}

int sr_command_held(int argc, char **argv, struct sr_error *err)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"release", required_argument, NULL, 'r'},
                                            {"retry", required_argument, NULL, 't'},
                                            {0}};
    struct sr_viewer viewer;
    int option = getopt_long(argc, argv, "", options, NULL);
    if (option == '?' || optind < argc)
        return SR_BAD_USAGE;
    if (option == 't')
        return retry_job(optarg, err);
    sr_slurm_start();
    if (sr_viewer_load(&viewer, err) < 0)
        return -1;
    if (viewer.misses_holds)
        fputs("sregion: warning: " SR_HOLDS_HIDDEN "\n", stderr);
    if (option != -1)
        return option == 'j' ? print_json(err) : release_job(optarg, err);
    SR_TABLE struct sr_table table = {.headings = SR_HELD_HEADINGS};
    return sr_slurm_held_list_outputs(sr_held_add_row, &table, err) < 0
               ? -1
               : sr_table_print(&table, stdout, err);
}
