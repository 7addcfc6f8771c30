/* Appends records to the monthly files of the usage ledger, reads them back, and deletes old
 * months. */
#include "lib/cost/cost_ledger.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/state/lock.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

time_t sr_month_start(time_t when, int offset)
{
    struct tm date = {0};
    gmtime_r(&when, &date);
    return timegm(
        &(struct tm){.tm_year = date.tm_year, .tm_mon = date.tm_mon + offset, .tm_mday = 1});
}

char *sr_cost_ledger_path(const struct sr_config *config, const char *name)
{
    return sr_format("%s/usage/%s", config->cluster.state_dir, name);
}

static char *file_name(const char *kind, time_t month)
{
    struct tm date = {0};
    gmtime_r(&month, &date);
    return sr_format("%s-%04d-%02d.jsonl", kind, date.tm_year + 1900, date.tm_mon + 1);
}

char *sr_cost_ledger_line(cJSON *record)
{
    SR_JSON cJSON *owned = record;
    SR_FREE char *text = sr_json_put_integer(owned, "format", SR_COST_LEDGER_FORMAT)
                             ? cJSON_PrintUnformatted(owned)
                             : NULL;
    return text ? sr_format("%s\n", text) : NULL;
}

static int append(const char *directory, const char *name, const char *line, struct sr_error *err)
{
    struct stat status;
    char last = '\n';
    SR_CLOSE int fd = sr_state_open_file(directory, name, err);
    if (fd < 0)
        return -1;
    if (fcntl(fd, F_SETFL, O_APPEND) < 0 || fstat(fd, &status) < 0 ||
        (status.st_size > 0 && pread(fd, &last, 1, status.st_size - 1) < 0))
        return sr_fail(err, "cannot use \"%s%s\": %m", directory, name);
    if (status.st_size >= SR_COST_LEDGER_FILE_BYTES)
        return sr_fail(err, "cannot add to \"%s%s\": it has reached its limit of %d MiB", directory,
                       name, SR_COST_LEDGER_FILE_BYTES >> 20);
    /* A crash or a full disk may have left half a line. */
    if ((last != '\n' && sr_write_all(fd, "\n", 1) < 0) || sr_write_all(fd, line, strlen(line)) < 0)
        return sr_fail(err, "cannot write \"%s%s\": %m", directory, name);
    return 0;
}

int sr_cost_ledger_add(const struct sr_config *config, const char *kind, const char *line,
                       time_t from, time_t to, struct sr_error *err)
{
    SR_FREE char *directory = sr_cost_ledger_path(config, "");
    time_t first = MAX(sr_month_start(from, 0), sr_month_start(to, -SR_COST_LEDGER_PAST_MONTHS));
    for (time_t month = first; month < to; month = sr_month_start(month, 1)) {
        SR_FREE char *name = file_name(kind, month);
        if (!directory || !name || !line)
            return sr_fail_memory(err);
        if (append(directory, name, line, err) < 0)
            return -1;
    }
    return 0;
}

static int read_lines(FILE *file, const char *path, struct sr_cost_ledger_reader *reader,
                      struct sr_error *err)
{
    SR_FREE char *line = NULL;
    size_t size = 0;
    for (ssize_t length; (length = getline(&line, &size, file)) > 0 && line[length - 1] == '\n';
         reader->offset += length) {
        SR_JSON cJSON *record = cJSON_Parse(line);
        if (sr_json_integer(record, "format") == SR_COST_LEDGER_FORMAT &&
            reader->visit(record, reader->context) < 0)
            return sr_fail_memory(err);
    }
    return ferror(file) ? sr_fail(err, "cannot read \"%s\": %m", path) : 0;
}

/* The directory is Slurm's user's, so root follows no link. */
int sr_cost_ledger_read_file(const struct sr_config *config, const char *name,
                             struct sr_cost_ledger_reader *reader, struct sr_error *err)
{
    SR_FREE char *path = sr_cost_ledger_path(config, name);
    if (!path)
        return sr_fail_memory(err);
    SR_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return 0;
    SR_FCLOSE FILE *file =
        fd < 0 || lseek(fd, reader->offset, SEEK_SET) < 0 ? NULL : fdopen(fd, "r");
    if (!file)
        return sr_fail(err, "cannot read \"%s\": %m%s", path,
                       errno == EACCES ? "; the ledger is for root and Slurm's user" : "");
    sr_take_fd(&fd);
    return read_lines(file, path, reader, err);
}

int sr_cost_ledger_read(const struct sr_config *config, const char *kind, time_t month,
                        struct sr_cost_ledger_reader *reader, struct sr_error *err)
{
    SR_FREE char *name = file_name(kind, month);
    return name ? sr_cost_ledger_read_file(config, name, reader, err) : sr_fail_memory(err);
}

/* The "-YYYY-MM.jsonl" of a month's file, or NULL for any other. */
static const char *date_of(const char *name)
{
    const char *date =
        sr_after_prefix(name, SR_COST_LEDGER_VMS) ?: sr_after_prefix(name, SR_COST_LEDGER_JOBS);
    return date && fnmatch("-[0-9][0-9][0-9][0-9]-[0-9][0-9].jsonl", date, 0) == 0 ? date : NULL;
}

/* The last month before `month` in which one of the files was written, or 0. */
static time_t month_in_use_before(DIR *directory, time_t month)
{
    struct stat status;
    time_t latest = 0;
    rewinddir(directory);
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (date_of(entry->d_name) &&
            fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_mtime < month)
            latest = MAX(latest, status.st_mtime);
    return sr_month_start(latest, 0);
}

/* Counts the months that really passed, so that a clock that jumps ahead costs one at most. Names
 * would not do: a VM that ends during the jump is put into each month that it seems to have seen.
 */
int sr_cost_ledger_prune(const struct sr_config *config, time_t now, struct sr_error *err)
{
    SR_FREE char *path = sr_cost_ledger_path(config, "");
    if (!path)
        return sr_fail_memory(err);
    SR_CLOSEDIR DIR *directory = opendir(path);
    if (!directory)
        return errno == ENOENT ? 0 : sr_fail(err, "cannot read \"%s\": %m", path);
    time_t month = sr_month_start(now, 0);
    for (int past = 0; month && past < SR_COST_LEDGER_PAST_MONTHS; past++)
        month = month_in_use_before(directory, month);
    SR_FREE char *oldest = file_name("", month);
    if (!oldest)
        return sr_fail_memory(err);
    rewinddir(directory);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const char *name = entry->d_name, *date = date_of(name);
        if (date && strcmp(date, oldest) < 0 && unlinkat(dirfd(directory), name, 0) < 0 &&
            errno != ENOENT)
            return sr_fail(err, "cannot delete \"%s%s\": %m", path, name);
    }
    return 0;
}
