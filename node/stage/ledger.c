/* The ledger as an append-only file of records, with an index in memory. Opening it drops a torn
 * last record, and compacts a file that has grown long. */
#include "node/stage/ledger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/process/progress.h"

enum { SPARE_RECORDS = 1000 };

#define STAMP "%" PRIu64 " %" PRId64 " %" PRId64
#define NUMBERS \
    "%c %u " STAMP " " STAMP " %" PRId64 " %" PRId64 " %" PRIu64 " %" PRId64 " %" PRId64 " %o %o"
enum { NUMBER_COUNT = 15 };

struct sr_ledger {
    char *path;
    int lock;
    pthread_mutex_t mutex; /* for copy threads */
    FILE *file;
    void *index;
    struct sr_entry **entries;
    size_t count;
    size_t capacity;
    size_t records;
};

int64_t sr_nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * SR_BILLION + time.tv_nsec);
}

struct sr_stamp sr_stamp_of(const struct stat *status)
{
    return (struct sr_stamp){status->st_ino, status->st_size, sr_nanoseconds(status->st_ctim)};
}

struct sr_stamp sr_written_stamp(const struct stat *status)
{
    return (struct sr_stamp){status->st_ino, status->st_size, sr_nanoseconds(status->st_mtim)};
}

bool sr_stamp_matches(const struct sr_stamp *stamp, const struct stat *status)
{
    struct sr_stamp now = sr_stamp_of(status);
    return stamp->inode == now.inode && stamp->size == now.size && stamp->changed == now.changed;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct sr_entry *)a)->path, ((const struct sr_entry *)b)->path);
}

static struct sr_entry *find_any(const struct sr_ledger *ledger, const char *path)
{
    struct sr_entry **found =
        tfind(&(struct sr_entry){.path = path}, &ledger->index, compare_paths);
    return found ? *found : NULL;
}

struct sr_entry *sr_ledger_find(struct sr_ledger *ledger, const char *path)
{
    pthread_mutex_lock(&ledger->mutex);
    struct sr_entry *entry = find_any(ledger, path);
    if (entry && entry->kind == SR_ENTRY_FORGOTTEN)
        entry = NULL;
    pthread_mutex_unlock(&ledger->mutex);
    return entry;
}

static struct sr_entry *add_entry(struct sr_ledger *ledger, const char *path)
{
    if (ledger->count == ledger->capacity) {
        void *grown = reallocarray(ledger->entries, ledger->count * 2 + 1, sizeof(void *));
        if (!grown)
            return NULL;
        ledger->entries = grown;
        ledger->capacity = ledger->count * 2 + 1;
    }
    struct sr_entry *entry = calloc(1, sizeof(*entry) + strlen(path) + 1);
    if (!entry)
        return NULL;
    entry->path = memcpy(entry + 1, path, strlen(path) + 1);
    ledger->entries[ledger->count++] = entry;
    return tsearch(entry, &ledger->index, compare_paths) ? entry : NULL;
}

/* Each file has a remark while it is on its way, so keeping them would double the memory. They are
 * short-lived, and so lie near the end. */
static void drop_remark(struct sr_ledger *ledger, struct sr_entry *entry)
{
    size_t index = --ledger->count;
    while (ledger->entries[index] != entry)
        index--;
    memmove(ledger->entries + index, ledger->entries + index + 1,
            (ledger->count - index) * sizeof(void *));
    tdelete(entry, &ledger->index, compare_paths);
    free((char *)entry->home_path);
    free(entry);
    ledger->records++;
}

static int remember(struct sr_ledger *ledger, const struct sr_entry *update)
{
    struct sr_entry *entry = find_any(ledger, update->path);
    if (entry && entry->kind == SR_ENTRY_REMARK && update->kind == SR_ENTRY_FORGOTTEN) {
        drop_remark(ledger, entry);
        return 0;
    }
    if (!entry && !(entry = add_entry(ledger, update->path)))
        return -1;
    struct sr_entry kept = *update;
    kept.path = entry->path;
    /* Callers work on copies of an entry, which point at its strings. */
    if (sr_equal(entry->home_path, update->home_path))
        kept.home_path = entry->home_path;
    else if (update->home_path && !(kept.home_path = strdup(update->home_path)))
        return -1;
    else
        free((char *)entry->home_path);
    *entry = kept;
    ledger->records++;
    return 0;
}

static int move_entries(struct sr_ledger *ledger, const char *from, const char *to)
{
    for (size_t i = 0, count = ledger->count; i < count; i++) {
        struct sr_entry moved = *ledger->entries[i];
        const char *rest = sr_path_below(moved.path, from);
        if (!rest || moved.kind == SR_ENTRY_FORGOTTEN)
            continue;
        SR_FREE char *path = to ? sr_path_join(to, rest) : NULL;
        moved.path = path;
        if (to && (!path || remember(ledger, &moved) < 0))
            return -1;
        ledger->entries[i]->kind = SR_ENTRY_FORGOTTEN;
    }
    return 0;
}

static int apply(struct sr_ledger *ledger, const struct sr_entry *record)
{
    return record->kind == SR_ENTRY_MOVE ? move_entries(ledger, record->path, record->home_path)
                                         : remember(ledger, record);
}

static int write_record(FILE *file, const struct sr_entry *e)
{
    return fprintf(file, NUMBERS "%c%s%c%s%c", e->kind, e->flags, e->local.inode, e->local.size,
                   e->local.changed, e->home.inode, e->home.size, e->home.changed, e->sent_bytes,
                   e->offset, e->tail_hash, e->attempt_at, e->attempt_end, e->local_mode,
                   e->home_mode, 0, e->path, 0, e->home_path ? e->home_path : "", 0);
}

static char *read_field(FILE *file)
{
    SR_FREE char *field = NULL;
    size_t capacity = 0;
    ssize_t length = getdelim(&field, &capacity, '\0', file);
    return length > 0 && field[length - 1] == '\0' ? SR_TAKE(field) : NULL;
}

static bool stays_inside(const struct sr_entry *e)
{
    bool may_be_remark = e->kind == SR_ENTRY_REMARK || e->kind == SR_ENTRY_FORGOTTEN;
    return ((may_be_remark && *e->path == '/') || sr_path_is_inside(e->path)) &&
           (!e->home_path || sr_path_is_inside(e->home_path));
}

/* Returns 1, 0 where no whole record follows, or -1. */
static int read_record(struct sr_ledger *ledger, FILE *file)
{
    struct sr_entry e = {0};
    SR_FREE char *numbers = read_field(file);
    SR_FREE char *path = read_field(file);
    SR_FREE char *home_path = read_field(file);
    if (!numbers || !path || !home_path ||
        sscanf(numbers, NUMBERS, &e.kind, &e.flags, &e.local.inode, &e.local.size, // NOLINT
               &e.local.changed, &e.home.inode, &e.home.size, &e.home.changed, &e.sent_bytes,
               &e.offset, &e.tail_hash, &e.attempt_at, &e.attempt_end, &e.local_mode,
               &e.home_mode) != NUMBER_COUNT)
        return 0;
    e.path = path;
    e.home_path = *home_path ? home_path : NULL;
    if (file != ledger->file && !stays_inside(&e)) {
        errno = EBADMSG;
        return -1;
    }
    return apply(ledger, &e) < 0 ? -1 : 1;
}

static int read_foreign(struct sr_ledger *ledger, FILE *file)
{
    int result;
    while ((result = read_record(ledger, file)) > 0)
        sr_progress();
    return result < 0 || ferror(file) ? -1 : 0;
}

int sr_ledger_dump(const struct sr_ledger *ledger, FILE *to)
{
    for (size_t i = 0; i < ledger->count; i++)
        if (ledger->entries[i]->kind != SR_ENTRY_FORGOTTEN)
            write_record(to, ledger->entries[i]);
    return fflush(to) != 0 || ferror(to) ? -1 : 0;
}

static int compact(struct sr_ledger *ledger)
{
    SR_FREE char *temporary = sr_format("%s.new", ledger->path);
    SR_FCLOSE FILE *file = temporary ? fopen(temporary, "we") : NULL;
    if (!file || sr_ledger_dump(ledger, file) < 0 || fsync(fileno(file)) < 0 ||
        rename(temporary, ledger->path) < 0)
        return -1;
    fclose(ledger->file);
    ledger->file = SR_TAKE(file);
    return 0;
}

static int load(struct sr_ledger *ledger, bool for_writing)
{
    off_t whole = 0;
    int result;
    ledger->file = fopen(ledger->path, for_writing ? "a+e" : "re");
    if (!ledger->file)
        return errno == ENOENT && !for_writing ? 0 : -1;
    while ((result = read_record(ledger, ledger->file)) > 0)
        whole = ftello(ledger->file);
    if (result < 0 || ferror(ledger->file))
        return -1;
    if (!for_writing)
        return 0;
    /* A record cut short by a kill must not run into the next one. */
    if (ftruncate(fileno(ledger->file), whole) < 0 || fseeko(ledger->file, 0, SEEK_END) < 0)
        return -1;
    return ledger->records > 4 * ledger->count + SPARE_RECORDS ? compact(ledger) : 0;
}

struct sr_ledger *sr_ledger_open(const char *directory, const char *name, bool for_writing,
                                 struct sr_error *err)
{
    SR_LEDGER struct sr_ledger *ledger = calloc(1, sizeof(*ledger));
    if (ledger) {
        pthread_mutex_init(&ledger->mutex, NULL);
        ledger->lock = for_writing ? sr_progress_lock(directory, name, err) : -1;
        if (for_writing && ledger->lock < 0)
            return NULL;
        ledger->path = sr_format("%s/%s.ledger", directory, name);
    }
    if (ledger && ledger->path && load(ledger, for_writing) == 0)
        return SR_TAKE(ledger);
    sr_error_set(err, "cannot read \"%s/%s.ledger\": %m", directory, name);
    return NULL;
}

struct sr_ledger *sr_ledger_copy_of(FILE *dump, FILE *journal, struct sr_error *err)
{
    SR_LEDGER struct sr_ledger *ledger = calloc(1, sizeof(*ledger));
    if (ledger)
        *ledger = (struct sr_ledger){.path = strdup("the journal"),
                                     .lock = -1,
                                     .mutex = PTHREAD_MUTEX_INITIALIZER,
                                     .file = journal};
    if (ledger && ledger->path && read_foreign(ledger, dump) == 0)
        return SR_TAKE(ledger);
    sr_error_set(err, "cannot read the node's ledger: %m");
    return NULL;
}

int sr_ledger_absorb(struct sr_ledger *ledger, FILE *records, struct sr_error *err)
{
    if (read_foreign(ledger, records) < 0 || compact(ledger) < 0)
        return sr_fail(err, "cannot add the receiver's records to \"%s\": %m", ledger->path);
    return 0;
}

static void leave_entry(void *entry)
{
    (void)entry;
}

void sr_ledger_close(struct sr_ledger *ledger)
{
    tdestroy(ledger->index, leave_entry);
    for (size_t i = 0; i < ledger->count; i++) {
        free((char *)ledger->entries[i]->home_path);
        free(ledger->entries[i]);
    }
    free(ledger->entries);
    sr_fclosep(&ledger->file);
    sr_closep(&ledger->lock);
    free(ledger->path);
    free(ledger);
}

int sr_ledger_save(struct sr_ledger *ledger, const struct sr_entry *entry, struct sr_error *err)
{
    pthread_mutex_lock(&ledger->mutex);
    /* After one failed write, the rest would follow half a record. */
    bool has_failed = ferror(ledger->file) || write_record(ledger->file, entry) < 0 ||
                      fflush(ledger->file) != 0 || apply(ledger, entry) < 0;
    pthread_mutex_unlock(&ledger->mutex);
    return has_failed ? sr_fail(err, "cannot write \"%s\": %m", ledger->path) : 0;
}

int sr_ledger_sync(struct sr_ledger *ledger, struct sr_error *err)
{
    if (fdatasync(fileno(ledger->file)) < 0 && errno != EINVAL)
        return sr_fail(err, "cannot write \"%s\": %m", ledger->path);
    return 0;
}

int sr_ledger_forget(struct sr_ledger *ledger, const char *path, struct sr_error *err)
{
    if (!sr_ledger_find(ledger, path))
        return 0;
    return sr_ledger_save(ledger, &(struct sr_entry){.path = path, .kind = SR_ENTRY_FORGOTTEN},
                          err);
}

int sr_ledger_move(struct sr_ledger *ledger, const char *from, const char *to, struct sr_error *err)
{
    return sr_ledger_save(ledger, &(struct sr_entry){from, to, .kind = SR_ENTRY_MOVE}, err);
}

struct sr_entry *sr_ledger_at(const struct sr_ledger *ledger, size_t index)
{
    return index < ledger->count ? ledger->entries[index] : NULL;
}

size_t sr_ledger_count(const struct sr_ledger *ledger)
{
    return ledger->count;
}
