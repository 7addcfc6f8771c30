/* The recovery of a damaged spool. The input is a script that writes a spool and then damages it.
 * A line is a verb, two numbers and a text. Checks take the place of the rest of the daemon.
 *
 *   file SLOT 0 PATH          the slot goes to a new file
 *   change SLOT KIND DATA     a record for that file
 *   sent SLOT 0               its records so far are at home
 *   cut-log AT 0              and cut-table; then nothing more is written
 *   set-log AT BYTE           and set-table */
#include <sys/mman.h>
#include <sys/param.h>

#include "node/homefs/backlog.h"
#include "node/homefs/recover.h"
#include "node/homefs/senders.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/target.h"

enum { SLOTS = 4, MOST_RECORDS = 64 };

static struct {
    struct sr_slot slots[SLOTS];
    const char *paths[SLOTS];
    uint64_t last_serial;
    struct written {
        struct sr_record record;
        const char *data;
        bool is_sent, is_recovered;
    } records[MOST_RECORDS];
    size_t count;
    bool is_log_damaged, is_table_damaged;

    struct sr_spooled files[MOST_RECORDS];
    size_t file_count;
    size_t next; /* no record before this one may be recovered any more */
    bool has_told;
} spool;

struct sr_home sr_home;
pthread_mutex_t sr_homefs_lock = PTHREAD_MUTEX_INITIALIZER;

void sr_homefs_notice(const char *format, ...)
{
    (void)format;
    spool.has_told = true;
}

struct sr_spooled *sr_queue_add_file(struct sr_inode *inode, int slot_number,
                                     const struct sr_slot *slot, const char *path)
{
    CHECK(!inode && slot_number >= 0 && slot_number < SLOTS && spool.file_count < MOST_RECORDS);
    CHECK(strlen(path) < SR_SLOT_PATH_BYTES);
    if (!spool.is_table_damaged)
        CHECK_SAME(path, spool.paths[slot_number]);
    struct sr_spooled *file = &spool.files[spool.file_count++];
    *file = (struct sr_spooled){.slot_number = slot_number, .serial = slot->serial, .slot = *slot};
    return file;
}

/* Whatever the damage, home gets only what the job wrote, and in its order. */
int sr_backlog_add(struct sr_spooled *file, const struct sr_file_change *change)
{
    while (spool.next < spool.count &&
           spool.records[spool.next].record.change.position != change->position)
        spool.next++;
    CHECK(spool.next < spool.count);
    struct written *written = &spool.records[spool.next++];
    CHECK(memcmp(change, &written->record.change, sizeof(*change)) == 0);
    CHECK(file->serial == written->record.serial);
    SR_FREE char *data = calloc(1, change->length + 1);
    CHECK(data && sr_spool_read(change, 0, data, change->length) == 0);
    CHECK_SAME(data, written->data);
    written->is_recovered = true;
    return 0;
}

void sr_senders_start(void)
{
}

int sr_backlog_await_all(void)
{
    return 0;
}

void sr_queue_await_closes(void)
{
}

static void mark_sent(int number)
{
    uint64_t first_unsent = sr_status->logged;
    for (struct written *each = spool.records; each < spool.records + spool.count; each++) {
        each->is_sent |= each->record.slot == (uint64_t)number;
        if (!each->is_sent)
            first_unsent = MIN(first_unsent, each->record.change.position);
    }
    spool.slots[number].sent = sr_status->logged;
    CHECK(sr_spool_save_slot(number, &spool.slots[number]) == 0);
    sr_status->retired = first_unsent;
}

static void add_file(int number, const char *path)
{
    mark_sent(number);
    spool.slots[number] = (struct sr_slot){.serial = ++spool.last_serial};
    spool.paths[number] = path;
    CHECK(sr_spool_save_slot(number, &spool.slots[number]) == 0);
    CHECK(sr_spool_save_path(number, path) == 0);
}

static void add_change(int number, uint32_t kind, const char *data)
{
    struct written *written = &spool.records[spool.count++];
    size_t length = strlen(data);
    *written = (struct written){.data = data};
    written->record = (struct sr_record){.slot = number,
                                         .serial = spool.slots[number].serial,
                                         .change = {.kind = kind, .length = length}};
    CHECK(sr_spool_add(&written->record, data, length ? sr_spool_hash(data, length) : 0) == 0);
}

/* Root starts no recovery of a table that has lost its status. */
static void damage(int fd, bool cuts, uint64_t at, uint8_t byte)
{
    if (at >= (uint64_t)lseek(fd, 0, SEEK_END))
        return;
    *(fd == SR_LOG_FD ? &spool.is_log_damaged : &spool.is_table_damaged) = true;
    if (cuts)
        CHECK(ftruncate(fd, (off_t)MAX(at, fd == SR_LOG_FD ? 0 : sizeof(*sr_status))) == 0);
    else
        CHECK(pwrite(fd, &byte, 1, (off_t)at) == 1);
}

static void obey(char *line)
{
    const char *verb = strsep(&line, " ");
    if (!line)
        return;
    uint64_t first = strtoull(line, &line, 0), second = strtoull(line, &line, 0);
    int number = (int)(first % SLOTS);
    line += *line == ' ';
    if (sr_equal(verb, "cut-log") || sr_equal(verb, "set-log"))
        damage(SR_LOG_FD, *verb == 'c', first, second);
    if (sr_equal(verb, "cut-table") || sr_equal(verb, "set-table"))
        damage(SR_TABLE_FD, *verb == 'c', first, second);
    if (spool.is_log_damaged || spool.is_table_damaged)
        return;
    if (sr_equal(verb, "file") && strlen(line) < SR_SLOT_PATH_BYTES)
        add_file(number, line);
    if (sr_equal(verb, "change") && spool.paths[number] && spool.count < MOST_RECORDS)
        add_change(number, second, line);
    if (sr_equal(verb, "sent"))
        mark_sent(number);
}

static void make_file(int number, off_t size)
{
    SR_CLOSE int fd = memory_file("", 0);
    CHECK(ftruncate(fd, size) == 0 && dup2(fd, number) == number);
}

/* Nothing is sent twice, nothing overtakes a lost record, and the user hears of any loss. */
static void check_losses(void)
{
    bool has_lost = false;
    for (const struct written *each = spool.records; each < spool.records + spool.count; each++) {
        CHECK(!each->is_recovered || !(each->is_sent || has_lost));
        has_lost |= !each->is_sent && !each->is_recovered;
    }
    CHECK(spool.has_told || !has_lost);
    CHECK(spool.is_log_damaged || !spool.has_told);
}

void fuzz_spool(char *text, size_t length)
{
    (void)length;
    memset(&spool, 0, sizeof(spool));
    make_file(SR_TABLE_FD, SR_SLOT_BYTES);
    make_file(SR_LOG_FD, 0);
    CHECK(sr_spool_open() == 0);
    for (char *line; (line = strsep(&text, "\n"));)
        obey(line);
    int result = sr_recover();
    if (!spool.is_table_damaged) {
        CHECK(result == 0);
        check_losses();
    }
    /* A second recovery has nothing to send or to say. */
    spool.next = spool.count;
    spool.has_told = false;
    CHECK(result < 0 || (sr_recover() == 0 && !spool.has_told));
    CHECK(munmap(sr_status, SR_SLOT_BYTES) == 0);
}
