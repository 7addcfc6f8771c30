/* Reads and writes the spool's log and table. The log only grows, and the part that has been sent
 * becomes a hole, so a position names one record for good. */
#include "node/homefs/spool.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <xxhash.h>

#include "lib/util/clock.h"
#include "lib/util/grow.h"
#include "node/homefs/home.h"

enum { DISCARD_BYTES = 1 << 20, MEASURE_BYTES = 1 << 20, MEASURE_MS = 200 };

struct sr_homefs_status *sr_status;

static struct {
    int *items;
    size_t count;
} free_slots;
static int slot_count;
static uint64_t last_serial;

int sr_spool_open(void)
{
    sr_status = mmap(NULL, SR_SLOT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, SR_TABLE_FD, 0);
    return sr_status == MAP_FAILED ? -errno : 0;
}

static int whole(ssize_t done, size_t wanted, int shortfall)
{
    return done < 0 ? -errno : (size_t)done < wanted ? -shortfall : 0;
}

uint64_t sr_spool_hash(const void *data, size_t length)
{
    return XXH3_64bits(data, length);
}

static uint64_t checksum_of(const struct sr_record *record, uint64_t data_hash)
{
    const size_t skip = sizeof(record->checksum);
    return XXH3_64bits_withSeed((const char *)record + skip, sizeof(*record) - skip, data_hash);
}

int sr_spool_add(struct sr_record *record, const void *data, uint64_t data_hash)
{
    size_t length = sizeof(*record) + record->change.length;
    const struct iovec parts[] = {{record, sizeof(*record)}, {(void *)data, record->change.length}};
    record->change.position = sr_status->logged;
    record->checksum = checksum_of(record, data_hash);
    int result = whole(pwritev(SR_LOG_FD, parts, 2, (off_t)sr_status->logged), length, ENOSPC);
    if (result == 0)
        sr_status->logged += length;
    return result;
}

int sr_spool_read(const struct sr_file_change *change, size_t skip, void *data, size_t length)
{
    off_t at = (off_t)(change->position + sizeof(struct sr_record) + skip);
    return whole(pread(SR_LOG_FD, data, length, at), length, EBADMSG);
}

int sr_spool_load_record(uint64_t position, struct sr_record *record)
{
    static char data[SR_MAX_WRITE];
    const struct sr_file_change *change = &record->change;
    int result =
        whole(pread(SR_LOG_FD, record, sizeof(*record), (off_t)position), sizeof(*record), EBADMSG);
    if (result < 0 || change->position != position || change->length > sizeof(data))
        return result ?: -EBADMSG;
    if ((result = sr_spool_read(change, 0, data, change->length)) < 0)
        return result;
    uint64_t hash = change->length ? sr_spool_hash(data, change->length) : 0;
    return record->checksum == checksum_of(record, hash) ? 0 : -EBADMSG;
}

static off_t place_of(int number)
{
    return (off_t)(number + 1) * SR_SLOT_BYTES;
}

int sr_spool_save_slot(int number, const struct sr_slot *slot)
{
    return whole(pwrite(SR_TABLE_FD, slot, sizeof(*slot), place_of(number)), sizeof(*slot), ENOSPC);
}

int sr_spool_save_path(int number, const char *path)
{
    size_t length = strlen(path) + 1;
    if (length > SR_SLOT_PATH_BYTES)
        return -ENAMETOOLONG;
    off_t at = place_of(number) + (off_t)sizeof(struct sr_slot);
    return whole(pwrite(SR_TABLE_FD, path, length, at), length, ENOSPC);
}

int sr_spool_load_slot(int number, struct sr_slot *slot, char path[SR_SLOT_PATH_BYTES])
{
    const struct iovec parts[] = {{slot, sizeof(*slot)}, {path, SR_SLOT_PATH_BYTES - 1}};
    memset(path, 0, SR_SLOT_PATH_BYTES);
    return whole(preadv(SR_TABLE_FD, parts, 2, place_of(number)), sizeof(*slot), EBADMSG);
}

int sr_spool_take_slot(struct sr_slot *slot, const char *path)
{
    const struct iovec parts[] = {{slot, sizeof(*slot)}, {(void *)path, strlen(path) + 1}};
    if (parts[1].iov_len > SR_SLOT_PATH_BYTES)
        return -ENAMETOOLONG;
    int number = free_slots.count ? free_slots.items[--free_slots.count] : slot_count++;
    slot->serial = ++last_serial;
    int result = whole(pwritev(SR_TABLE_FD, parts, 2, place_of(number)),
                       sizeof(*slot) + parts[1].iov_len, ENOSPC);
    if (result < 0)
        sr_spool_free_slot(number);
    return result < 0 ? result : number;
}

void sr_spool_free_slot(int number)
{
    int *item = SR_GROW(&free_slots);
    if (item)
        *item = number;
}

int sr_spool_sync_table(void)
{
    return sr_checked(fdatasync(SR_TABLE_FD));
}

/* It takes at most half of what is left, which the job's $TMPDIR and other jobs need too. */
bool sr_spool_has_room(size_t length, size_t allowance)
{
    static struct {
        int64_t at_ms;
        uint64_t logged, retired;
        int64_t free;
    } last = {.at_ms = -MEASURE_MS};
    struct statvfs disk;
    if (sr_status->logged - last.logged >= MEASURE_BYTES ||
        sr_status->retired - last.retired >= MEASURE_BYTES ||
        (length && sr_now_ms() - last.at_ms >= MEASURE_MS) || last.at_ms < 0) {
        last.free = fstatvfs(SR_LOG_FD, &disk) < 0 ? 0 : (int64_t)(disk.f_bavail * disk.f_frsize);
        last.at_ms = sr_now_ms();
        last.logged = sr_status->logged;
        last.retired = sr_status->retired;
    }
    int64_t used = (int64_t)(sr_status->logged - sr_status->retired + length);
    return used + MEASURE_BYTES + DISCARD_BYTES <= last.free - sr_home.reserve + (int64_t)allowance;
}

/* After a crash, the table must not send recovery to a hole. */
void sr_spool_discard(uint64_t retired)
{
    static atomic_ullong discarded;
    uint64_t end = retired - retired % DISCARD_BYTES;
    if (sr_spool_sync_table() < 0 || end <= discarded)
        return;
    discarded = end;
    fallocate(SR_LOG_FD, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)end);
}
