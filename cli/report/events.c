/* sregion events: the history that outlives the VMs. */
#include <getopt.h>

#include "cli/caller.h"
#include "cli/commands.h"
#include "cli/output/table.h"
#include "lib/config/parse.h"
#include "lib/state/history.h"
#include "lib/util/units.h"

static int add_row(const struct sr_event *event, void *table, struct sr_error *err)
{
    (void)err;
    sr_table_add_time(table, event->time);
    sr_table_add(table, "%.0u", event->job);
    sr_table_add(table, "%s", event->node ?: "");
    sr_table_add(table, "%s", event->kind);
    if (event->pool && event->region && !event->job && !event->node)
        sr_table_add(table, "%s in %s%s%s", event->pool, event->region, event->text ? ": " : "",
                     event->text ?: "");
    else
        sr_table_add(table, "%s", event->text ?: "");
    return 0;
}

static int add_object(const struct sr_event *event, void *list, struct sr_error *err)
{
    return cJSON_AddItemToArray(list, sr_event_to_json(event)) ? 0 : sr_fail_memory(err);
}

static int read_history(const char *directory, uint32_t job, sr_event_visitor *visit, void *context,
                        struct sr_error *err)
{
    int unread = sr_history_read(directory, job, visit, context, err);
    if (unread > 0)
        fprintf(stderr,
                "sregion: passed over %d of the history's lines, which are cut short or from a "
                "later release\n",
                unread);
    return unread < 0 ? -1 : 0;
}

static int print_json(const char *directory, uint32_t job, struct sr_error *err)
{
    SR_JSON cJSON *json = cJSON_CreateObject();
    cJSON *list = cJSON_AddArrayToObject(json, "events");
    if (!list)
        return sr_fail_memory(err);
    if (read_history(directory, job, add_object, list, err) < 0)
        return -1;
    return sr_print_json(json, err);
}

int sr_command_events(int argc, char **argv, struct sr_error *err)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"job", required_argument, NULL, 'i'}, {0}};
    bool as_json = false;
    int64_t job = 0;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?')
            return SR_BAD_USAGE;
        as_json |= option == 'j';
        if (option == 'i' && (sr_parse_count(optarg, &job, err) < 0 || !job || job > UINT32_MAX))
            return sr_fail(err, "--job takes a job id, as `squeue --format=%%A` shows it");
    }
    if (optind < argc)
        return SR_BAD_USAGE;
    SR_CONFIG struct sr_config *config = sr_load_users_config(err);
    if (!config)
        return -1;
    if (as_json)
        return print_json(config->cluster.state_dir, job, err);
    SR_TABLE struct sr_table table = {.headings = "TIME >JOBID NODE EVENT TEXT"};
    if (read_history(config->cluster.state_dir, job, add_row, &table, err) < 0)
        return -1;
    return sr_table_print(&table, stdout, err);
}
