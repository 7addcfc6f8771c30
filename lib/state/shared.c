/* Reads and rewrites a cache file in place, under a lock. The value is stored with its format,
 * its subject and the kernel's boot id, and counts only while all three match. */
#include "lib/state/shared.h"

#include "lib/state/lock.h"
#include "lib/util/boot_id.h"
#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/log.h"
#include "lib/util/text.h"

enum {
    MAX_FILE_BYTES = 64 << 20,
    LOCK_TIMEOUT_MS = 60000, /* after which a stopped program no longer holds up the others */
};

static const char *boot_id(void)
{
    return sr_boot_id() ?: "unknown";
}

static cJSON *read_value(int fd, const char *name, const char *subject)
{
    SR_FREE char *text = sr_file_read_fd(fd, MAX_FILE_BYTES, NULL);
    SR_JSON cJSON *file = cJSON_Parse(text);
    if (text && *text && !file && ftruncate(fd, 0) == 0)
        sr_log(LOG_WARNING, "%s in state_dir was cut short or damaged; it is made anew", name);
    if (sr_json_integer(file, "format") != SR_STATE_FORMAT ||
        !sr_json_is(file, "boot", boot_id()) || !sr_json_is(file, "subject", subject))
        return NULL;
    return cJSON_DetachItemFromObject(file, "value");
}

struct sr_shared sr_shared_open(const char *directory, const char *name, const char *subject)
{
    struct sr_error ignored;
    struct sr_shared shared = {.fd = -1, .subject = subject};
    if (directory && name && subject)
        shared.fd = sr_state_open_file(directory, name, &ignored);
    if (shared.fd >= 0 && sr_lock_wait(shared.fd, 0, sr_now_ms() + LOCK_TIMEOUT_MS))
        shared.value = read_value(shared.fd, name, subject);
    else
        sr_closep(&shared.fd);
    return shared;
}

/* In place, because the lock is on this inode. */
void sr_shared_store(const struct sr_shared *shared, const cJSON *value)
{
    SR_JSON cJSON *file = cJSON_CreateObject();
    if (shared->fd < 0 || !value || !sr_json_put_integer(file, "format", SR_STATE_FORMAT) ||
        !sr_json_put_text(file, "boot", boot_id()) ||
        !sr_json_put_text(file, "subject", shared->subject) ||
        !cJSON_AddItemReferenceToObject(file, "value", (cJSON *)value))
        return;
    SR_FREE char *text = cJSON_PrintUnformatted(file);
    if (!text)
        return;
    bool written =
        lseek(shared->fd, 0, SEEK_SET) == 0 && sr_write_all(shared->fd, text, strlen(text)) == 0;
    static bool has_warned; /* the request budget is stored for every request */
    if (!written && !has_warned)
        sr_log(LOG_WARNING,
               "cannot write in state_dir: %m; this program shares no token or request budget");
    has_warned |= !written;
    if (ftruncate(shared->fd, written ? (off_t)strlen(text) : 0) < 0)
        return; /* the parser stops at the end of the value, whatever follows */
}

void sr_shared_close(struct sr_shared *shared)
{
    sr_closep(&shared->fd);
    cJSON_Delete(SR_TAKE(shared->value));
}
