/* Builds the backlog again from the spool's records, and lets the usual senders empty it. */
#include "node/homefs/recover.h"

#include <limits.h>
#include <search.h>

#include "node/homefs/backlog.h"
#include "node/homefs/senders.h"

static void *files;

static int compare_serials(const void *first, const void *second)
{
    uint64_t a = ((const struct sr_spooled *)first)->serial;
    uint64_t b = ((const struct sr_spooled *)second)->serial;
    return (a > b) - (a < b);
}

/* A slot that has gone to a later file shows that all of this one's records were sent. */
static int add_record(const struct sr_record *record)
{
    struct sr_spooled key = {.serial = record->serial};
    struct sr_spooled **found = tfind(&key, &files, compare_serials);
    if (found)
        return sr_backlog_add(*found, &record->change);
    char path[SR_SLOT_PATH_BYTES];
    int result =
        record->slot >= INT_MAX ? -EBADMSG : sr_spool_load_slot((int)record->slot, &key.slot, path);
    if (result < 0 || key.slot.serial < record->serial)
        return result ?: -EBADMSG;
    if (key.slot.serial > record->serial || record->change.position < key.slot.sent)
        return 0;
    struct sr_spooled *file = sr_queue_add_file(NULL, (int)record->slot, &key.slot, path);
    if (!file || !tsearch(file, &files, compare_serials))
        return -ENOMEM;
    return sr_backlog_add(file, &record->change);
}

static void keep(void *file)
{
    (void)file;
}

int sr_recover(void)
{
    struct sr_record record;
    uint64_t position = sr_status->retired;
    int result;
    SR_LOCKED;
    while ((result = sr_spool_load_record(position, &record) ?: add_record(&record)) == 0) {
        position += sizeof(record) + record.change.length;
        sr_status->progress++;
    }
    tdestroy(SR_TAKE(files), keep);
    if (result != -EBADMSG)
        return result;
    if (position < sr_status->logged)
        sr_homefs_notice(
            "the last %llu bytes that the job wrote on %s were lost in a crash of that "
            "node; its newest files may be missing or cut short",
            sr_status->logged - position, sr_home.node);
    sr_status->logged = position;
    if (ftruncate(SR_LOG_FD, (off_t)position) < 0)
        return -errno;
    sr_senders_start();
    if ((result = sr_backlog_await_all()) < 0)
        return result;
    sr_queue_await_closes();
    sr_status->retired = position;
    return sr_spool_sync_table();
}
