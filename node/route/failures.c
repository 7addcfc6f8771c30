/* Keeps ~/.sregion-stream/failed.HOST, which has a line "UNTIL KEYS ADDRESS CAUSE" for each
 * failure. KEYS is the time of the last change to authorized_keys. */
#include "node/route/failures.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/route/turns.h"

#define FILE_FORMAT "%s/" SR_STREAM_DIR "/failed.%s"

enum { MAX_FILE_BYTES = 64 << 10, MAX_SECONDS = 86400 };

/* NFS is sure to ask its server only for an open. */
static int64_t keys_version(const char *home)
{
    struct stat status;
    SR_FREE char *path = sr_format("%s/.ssh/authorized_keys", home);
    SR_CLOSE int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    return status.st_ctim.tv_sec * 1000000 + status.st_ctim.tv_nsec / 1000;
}

/* Returns its address and cause. */
static const char *split_line(const char *line, int64_t *seconds_left, int64_t *keys)
{
    char *rest;
    uint64_t until = strtoull(line, &rest, 10);
    *seconds_left = (int64_t)(until - time(NULL));
    *keys = strtoll(rest, &rest, 10);
    return rest + strspn(rest, " ");
}

void sr_failures_load(struct sr_failures *failures)
{
    struct sr_error ignored;
    SR_FREE char *path = sr_format(FILE_FORMAT, failures->home, failures->host);
    SR_FREE char *text = path ? sr_file_read(path, MAX_FILE_BYTES, NULL, &ignored) : NULL;
    int64_t version = -1;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        int64_t left, keys;
        split_line(line, &left, &keys);
        if (left <= 0 || left > MAX_SECONDS)
            continue;
        version = version < 0 ? keys_version(failures->home) : version;
        if (keys == version)
            sr_strv_add(&failures->lines, line);
    }
}

void sr_failures_clear(struct sr_failures *failures)
{
    sr_strv_clear(&failures->lines);
}

int sr_failures_check(const struct sr_failures *failures, const char *address, struct sr_error *err)
{
    sr_strv_foreach (line, &failures->lines) {
        int64_t left, keys;
        const char *rest = split_line(line, &left, &keys);
        const char *cause = sr_after_prefix(rest, SR_ANY_ADDRESS) ?: sr_after_prefix(rest, address);
        if (cause && *cause == ' ')
            return sr_fail(err,
                           "no new login to %s for %" PRId64 " min, or until ~/" SR_STREAM_DIR
                           " is removed, after:%s",
                           failures->host, left / 60 + (left % 60 > 0), cause);
    }
    return 0;
}

void sr_failures_add(struct sr_failures *failures, const char *address, int64_t seconds,
                     const char *cause)
{
    struct sr_error ignored;
    SR_FREE char *path = sr_format(FILE_FORMAT, failures->home, failures->host);
    SR_FREE char *text = NULL;
    sr_strv_take(&failures->lines, sr_format("%" PRId64 " %" PRId64 " %s %s", time(NULL) + seconds,
                                             keys_version(failures->home), address, cause));
    sr_strv_foreach (line, &failures->lines)
        sr_append(&text, "%s\n", line);
    if (path && text)
        sr_file_replace(path, text, strlen(text), 0600, &ignored);
}
