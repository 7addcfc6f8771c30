/* Names the receiver's journal, and merges its records into the node's ledger, from the stream
 * or, after a cut, through the mount. */
#include "node/stage/journal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <time.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/user.h"
#include "node/stage/append.h"

#define REMARK "/journal"

/* The remark's offset */
enum { AT_HOME, TAKEN };

const char *sr_journal_begin(struct sr_pass *pass, struct sr_error *err)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    SR_FREE char *suffix = sr_format("%" PRIx64 ".journal", sr_nanoseconds(now));
    SR_FREE char *name = suffix ? sr_home_temporary(pass, ".", suffix) : NULL;
    const struct sr_entry remark = {REMARK, name, SR_ENTRY_REMARK, .offset = AT_HOME};
    if ((name ? sr_ledger_save(pass->ledger, &remark, err) : sr_fail_memory(err)) < 0)
        return NULL;
    return sr_ledger_find(pass->ledger, REMARK)->home_path;
}

static int pass_notices_on(struct sr_pass *pass, struct sr_error *err)
{
    for (size_t i = 0; i < sr_ledger_count(pass->ledger);) {
        const struct sr_entry *entry = sr_ledger_at(pass->ledger, i);
        const char *line = sr_after_prefix(entry->path, SR_NOTICE_REMARK);
        if (entry->kind != SR_ENTRY_REMARK || !line) {
            i++;
            continue;
        }
        sr_notice(pass, "%s", line);
        /* The next entry then takes its place. */
        if (sr_ledger_forget(pass->ledger, entry->path, err) < 0)
            return -1;
    }
    return 0;
}

int sr_journal_take(struct sr_pass *pass, FILE *records, struct sr_error *err)
{
    /* This reaches the disk in one step with the records, which must not be applied twice. */
    sr_ledger_find(pass->ledger, REMARK)->offset = TAKEN;
    return sr_ledger_absorb(pass->ledger, records, err) < 0 ? -1 : pass_notices_on(pass, err);
}

/* The job may have taken the write permission from its own directory. */
int sr_journal_remove(int home, const char *name)
{
    struct stat status;
    if (unlinkat(home, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EACCES || fstat(home, &status) < 0)
        return -1;
    SR_FREE char *itself = sr_fd_path(home);
    if (!itself || chmod(itself, (status.st_mode & ALLPERMS) | S_IRWXU) < 0)
        return -1;
    int result = unlinkat(home, name, 0);
    return chmod(itself, status.st_mode & ALLPERMS) < 0 ? -1 : result;
}

int sr_journal_end(struct sr_pass *pass, struct sr_error *err)
{
    if (sr_ledger_forget(pass->ledger, SR_SPOOL_REMARK, err) < 0)
        return -1;
    return sr_ledger_forget(pass->ledger, REMARK, err);
}

static int take_as_root(struct sr_pass *pass, FILE *records, struct sr_error *err)
{
    SR_AS_ROOT;
    pass->totals->has_replaced = true;
    return sr_journal_take(pass, records, err);
}

/* A receiver that still runs holds the lock while it works. It stops for good when it finds that
 * the journal has grown or gone; the added byte reads as a torn record. */
static int take_from_home(struct sr_pass *pass, int home, const char *name, struct sr_error *err)
{
    SR_CLOSE int fd = openat(home, name, O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return 0;
    SR_FCLOSE FILE *records = fd < 0 ? NULL : fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");
    if (!records || sr_lock_whole_file(fd, F_WRLCK) < 0 ||
        (write(fd, "!", 1) < 0 && errno != ENOSPC && errno != EDQUOT) ||
        fseeko(records, 0, SEEK_SET) < 0)
        return sr_fail(err, "%m");
    return take_as_root(pass, records, err);
}

bool sr_journal_is_taken(int journal)
{
    struct stat status;
    char last = '\0';
    return fstat(journal, &status) < 0 || status.st_nlink == 0 ||
           (status.st_size > 0 && pread(journal, &last, 1, status.st_size - 1) == 1 && last);
}

int sr_journal_recover(struct sr_pass *pass, struct sr_error *err)
{
    const struct sr_entry *remark = sr_ledger_find(pass->ledger, REMARK);
    if (!remark || !remark->home_path)
        return 0;
    SR_AS_USER;
    SR_FREE char *name = strdup(remark->home_path);
    SR_CLOSE int home = name ? open(pass->plan->destination, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (home < 0)
        return sr_fail(err, "cannot open \"%s\": %m", pass->plan->destination);
    if (remark->offset == AT_HOME && take_from_home(pass, home, name, err) < 0)
        return sr_fail_within(err, "cannot read \"%s/%s\"", pass->plan->destination, name);
    const struct sr_entry *spool = sr_ledger_find(pass->ledger, SR_SPOOL_REMARK);
    if (spool && spool->home_path)
        unlinkat(home, spool->home_path, 0);
    sr_journal_remove(home, name);
    return pass_notices_on(pass, err) < 0 ? -1 : sr_journal_end(pass, err);
}
