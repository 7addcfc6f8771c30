/* Caches each region's list of VM sizes in the state directory, and refreshes the lists in a
 * child process that has a time limit. */
#include "lib/cloud/catalog.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/cloud/cloud.h"
#include "lib/util/file.h"
#include "lib/util/json.h"
#include "lib/util/signals.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

enum { MAX_FILE_BYTES = 32 << 20 };

struct inquiry {
    struct sr_cloud *cloud; /* NULL if it could not be opened */
    struct sr_error open_error;
    const struct sr_catalog_entry *entries;
    int answers_fd;
};

static char *path_of(const struct sr_config *config, const char *region)
{
    return sr_format("%s/sizes-%s.json", config->cluster.state_dir, region);
}

/* Restrictions, and what the zones' numbers mean, differ between subscriptions. */
static char *subject_of(const struct sr_config *config, const char *region)
{
    return sr_format("%s %s %s", config->azure.management_endpoint, config->azure.subscription,
                     region);
}

bool sr_catalog_load(const struct sr_config *config, struct sr_catalog_entry *entry, time_t now)
{
    struct sr_error ignored;
    SR_FREE char *path = path_of(config, entry->region);
    SR_FREE char *subject = subject_of(config, entry->region);
    SR_FREE char *text = path ? sr_file_read(path, MAX_FILE_BYTES, NULL, &ignored) : NULL;
    SR_JSON cJSON *file = cJSON_Parse(text);
    if (subject && sr_json_is(file, "subject", subject) &&
        sr_sizes_from_json(file, &entry->sizes) && entry->sizes.read_at <= now &&
        entry->sizes.read_at > now - SR_CATALOG_MAX_AGE_SECONDS)
        return true;
    sr_sizes_clear(&entry->sizes);
    return false;
}

/* Most users may not write there, and lose nothing by it. All may read: it holds no secret. */
static void store(const struct sr_config *config, const struct sr_catalog_entry *entry)
{
    struct sr_error ignored;
    SR_FREE char *path = path_of(config, entry->region);
    SR_FREE char *subject = subject_of(config, entry->region);
    SR_JSON cJSON *file = sr_sizes_to_json(&entry->sizes);
    SR_FREE char *text =
        file && sr_json_put_text(file, "subject", subject) ? cJSON_PrintUnformatted(file) : NULL;
    if (path && text)
        sr_file_replace(path, text, strlen(text), 0644, &ignored);
}

/* Writes one line of JSON: the entry's index, with its list or an error. */
static void ask_region(size_t index, void *context)
{
    const struct inquiry *inquiry = context;
    const struct sr_catalog_entry *entry = &inquiry->entries[index];
    SR_SIZES struct sr_sizes sizes = {0};
    struct sr_outcome outcome = {.error = inquiry->open_error};
    if (!entry->is_wanted)
        return;
    bool has_come =
        inquiry->cloud && sr_cloud_sizes_read(inquiry->cloud, entry->region, &sizes, &outcome) == 0;
    SR_JSON cJSON *answer = cJSON_CreateObject();
    bool ok = sr_json_put_integer(answer, "index", (int64_t)index) &&
              (has_come ? sr_json_put(answer, "list", sr_sizes_to_json(&sizes))
                        : sr_json_put_text(answer, "error", outcome.error.text));
    SR_FREE char *text = ok ? cJSON_PrintUnformatted(answer) : NULL;
    if (text)
        dprintf(inquiry->answers_fd, "%s\n", text);
}

/* A process of its own, since only a signal ends a name look-up or a stalled transfer on time. */
static _Noreturn void ask_as_child(const struct sr_config *config, struct inquiry *inquiry,
                                   size_t count, unsigned seconds)
{
    sr_limit_lifetime(seconds);

    /* Whoever runs this must not lock or come to own the files that Slurm's programs share. */
    struct sr_config unshared = *config;
    unshared.cluster.state_dir = NULL;
    struct sr_error ignored;
    inquiry->cloud = sr_cloud_open(&unshared, &inquiry->open_error);
    _exit(sr_tasks_run(count, ask_region, inquiry, &ignored) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* The last line is cut short if time ran out in it, and then does not parse. */
static void take_answer(const struct sr_config *config, const char *line,
                        struct sr_catalog_entry *entries, size_t count)
{
    SR_JSON cJSON *answer = cJSON_Parse(line);
    size_t index = (size_t)sr_json_integer(answer, "index");
    struct sr_sizes sizes = {0};
    if (!answer || index >= count)
        return;
    if (!sr_sizes_from_json(sr_json_at(answer, "list"), &sizes)) {
        sr_error_set(&entries[index].error, "%s", sr_json_text(answer, "error") ?: "out of memory");
        return;
    }
    sr_sizes_clear(&entries[index].sizes);
    entries[index].sizes = sizes;
    store(config, &entries[index]);
}

int sr_catalog_refresh(const struct sr_config *config, struct sr_catalog_entry *entries,
                       size_t count, unsigned seconds, struct sr_error *err)
{
    SR_CLOSE int fd = memfd_create("sizes", MFD_CLOEXEC);
    pid_t child = fd < 0 ? -1 : fork();
    if (child < 0)
        return sr_fail(err, "cannot start a process: %m");
    if (child == 0)
        ask_as_child(config, &(struct inquiry){.entries = entries, .answers_fd = fd}, count,
                     seconds);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;

    SR_FREE char *answers = sr_file_read_back(fd, count * MAX_FILE_BYTES, NULL);
    if (!answers)
        return sr_fail(err, "cannot read the lists of sizes: %m");
    for (size_t i = 0; i < count; i++)
        sr_error_set(&entries[i].error, "the cloud gave no answer within %u s", seconds);
    for (char *rest = answers; rest;)
        take_answer(config, strsep(&rest, "\n"), entries, count);
    return 0;
}
