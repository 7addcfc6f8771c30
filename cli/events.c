/* sregion events: the history that outlives the VMs. */
#include <getopt.h>
#include <time.h>

#include "cli/commands.h"
#include "lib/config/config.h"
#include "lib/state/history.h"
#include "lib/util/text.h"
#include "lib/util/units.h"

#define COLUMNS "%-19s %-10s %-24s %-14s %s\n"

static int print_row(const struct sr_event *event, void *context, struct sr_error *err)
{
    char when[32] = "?";
    struct tm local;
    (void)context;
    if (localtime_r(&(time_t){event->time}, &local))
        strftime(when, sizeof(when), "%FT%T", &local);
    SR_FREE char *job = event->job ? sr_format("%u", event->job) : strdup("-");
    SR_FREE char *node = sr_printable(event->node ?: "-");
    SR_FREE char *kind = sr_printable(event->kind);
    SR_FREE char *text = sr_printable(event->text ?: "");
    if (!job || !node || !kind || !text)
        return sr_fail_memory(err);
    printf(COLUMNS, when, job, node, kind, text);
    return 0;
}

static int add_object(const struct sr_event *event, void *list, struct sr_error *err)
{
    return cJSON_AddItemToArray(list, sr_event_to_json(event)) ? 0 : sr_fail_memory(err);
}

static int print_json(const char *directory, uint32_t job, struct sr_error *err)
{
    SR_JSON cJSON *json = cJSON_CreateObject();
    cJSON *list = cJSON_AddArrayToObject(json, "events");
    if (!list)
        return sr_fail_memory(err);
    if (sr_history_read(directory, job, add_object, list, err) < 0)
        return -1;
    SR_FREE char *text = cJSON_Print(json);
    return text && puts(text) != EOF ? 0 : sr_fail(err, "cannot write the output: %m");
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
    SR_CONFIG struct sr_config *config = sr_config_load_default(err);
    if (!config)
        return -1;
    if (as_json)
        return print_json(config->cluster.state_dir, job, err);
    printf(COLUMNS, "TIME", "JOBID", "NODE", "EVENT", "TEXT");
    return sr_history_read(config->cluster.state_dir, job, print_row, NULL, err);
}
