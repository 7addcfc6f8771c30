/* Fetches files into the user's cache directory, and keeps that within its limit. */
#include "node/homefs/software_copies.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "lib/util/file.h"
#include "lib/util/grow.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/homefs/read_ahead.h"
#include "node/homefs/software_known.h"
#include "node/homefs/spool.h"

#define USAGE_FILE "usage"

enum { BLOCK = 4096, PIECE = 4 << 20 };

struct copy_name {
    char text[5 * sizeof("0123456789abcdef")];
};

struct old_copy {
    const char *name;
    int64_t used, bytes;
};

static atomic_llong *usage;
static int usage_fd;

void sr_copies_note_use(void)
{
    futimens(usage_fd, NULL);
}

void sr_copies_start(void)
{
    if (!sr_home.software_limit)
        return;
    usage_fd = openat(SR_SOFTWARE_FD, USAGE_FILE, O_RDWR | O_CREAT, 0600);
    if (usage_fd < 0 || posix_fallocate(usage_fd, 0, sizeof(*usage)) != 0 ||
        (usage = mmap(NULL, sizeof(*usage), PROT_READ | PROT_WRITE, MAP_SHARED, usage_fd, 0)) ==
            MAP_FAILED)
        sr_home.software_limit = 0;
}

static struct copy_name name_of(const struct sr_inode *inode, const struct stat *status)
{
    struct copy_name name;
    SR_LOCKED;
    snprintf(
        name.text, sizeof(name.text), "%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64,
        (uint64_t)inode->id.number, inode->id.generation, (uint64_t)status->st_size,
        (uint64_t)sr_to_nanoseconds(status->st_mtim), (uint64_t)sr_to_nanoseconds(status->st_ctim));
    return name;
}

static int compare_uses(const void *first, const void *second)
{
    const struct old_copy *a = first, *b = second;
    return (a->used > b->used) - (a->used < b->used);
}

/* This also counts anew, since a daemon that is killed leaves the count too high. */
static void remove_oldest(int64_t most)
{
    static pthread_mutex_t removing = PTHREAD_MUTEX_INITIALIZER;
    SR_STRV struct sr_strv names = {0};
    SR_HOLDING(&removing);
    if (*usage <= most || flock(usage_fd, LOCK_EX | LOCK_NB) < 0)
        return;
    int64_t before = *usage, total = 0;
    SR_FREE struct old_copy *copies =
        sr_list_names(SR_SOFTWARE_FD, &names) < 0 ? NULL : calloc(names.count + 1, sizeof(*copies));
    size_t count = 0;
    struct stat status;
    for (size_t i = 0; copies && i < names.count; i++) {
        if (sr_equal(names.items[i], USAGE_FILE) ||
            fstatat(SR_SOFTWARE_FD, names.items[i], &status, 0) < 0)
            continue;
        copies[count] = (struct old_copy){names.items[i], sr_to_nanoseconds(status.st_atim),
                                          roundup(status.st_size, BLOCK)};
        total += copies[count++].bytes;
    }
    if (copies) {
        qsort(copies, count, sizeof(*copies), compare_uses);
        for (size_t i = 0; i < count && total > most; total -= copies[i++].bytes)
            unlinkat(SR_SOFTWARE_FD, copies[i].name, 0);
        *usage += total - before;
    }
    flock(usage_fd, LOCK_UN);
}

/* Root keeps the caches smaller than the room that is left for jobs. */
static bool take_room(int64_t bytes, bool is_awaited)
{
    struct statvfs disk;
    if (fstatvfs(SR_SOFTWARE_FD, &disk) < 0 || disk.f_favail < disk.f_files / 4)
        return false;
    int64_t room = (int64_t)(disk.f_bavail * disk.f_frsize) - sr_home.reserve;
    int64_t limit = MIN(sr_home.software_limit, (room + *usage) / 2);
    if (bytes > limit / 2)
        return false;
    if (is_awaited && *usage + bytes > limit)
        remove_oldest(limit * 3 / 4 - bytes);
    if (atomic_fetch_add(usage, bytes) + bytes <= limit)
        return true;
    *usage -= bytes;
    return false;
}

static int publish(int fd, const char *name)
{
    return sr_checked(
        linkat(AT_FDCWD, sr_proc_path(fd).text, SR_SOFTWARE_FD, name, AT_SYMLINK_FOLLOW));
}

static int copy_contents(int to, int from, off_t size)
{
    struct sr_read_ahead ahead = {0};
    size_t piece = MIN(size + 1, PIECE);
    SR_FREE char *data = malloc(piece);
    /* While anybody on this node has the file open for writing, NFS keeps pages that are old. */
    posix_fadvise(from, 0, 0, POSIX_FADV_DONTNEED);
    for (off_t done = 0; done < size;) {
        sr_read_ahead(&ahead, from, done, piece);
        ssize_t got = data ? pread(from, data, piece, done) : -1;
        if (got <= 0 || (done += got) > size || sr_write_all(to, data, got) < 0)
            return -EIO;
        sr_status->progress++;
    }
    return 0;
}

static int fetch(struct sr_inode *inode, bool is_awaited, struct stat *status, int *source)
{
    int64_t bytes = roundup(status->st_size, BLOCK);
    if (!take_room(bytes, is_awaited))
        return -ENOSPC;
    SR_CLOSE int to = sr_checked(openat(SR_SOFTWARE_FD, ".", O_TMPFILE | O_RDWR, 0600));
    int from = *source = to < 0 ? to : sr_inode_open(inode, O_RDONLY);
    int result = from < 0 ? from : sr_known_stat_again(inode, from, status);
    if (result == 0 && (!sr_is_settled(status) || roundup(status->st_size, BLOCK) != bytes))
        result = -EAGAIN;
    result = result ?: copy_contents(to, from, status->st_size);
    if (result < 0 || publish(to, name_of(inode, status).text) < 0)
        *usage -= bytes;
    return result ?: sr_take_fd(&to);
}

/* Returns false, after waiting for it, if another thread is fetching the file. */
static bool claim(struct sr_known *known)
{
    SR_LOCKED;
    if (!known->is_fetching)
        return known->is_fetching = true;
    while (known->is_fetching)
        sr_wait(&sr_known_has_grown, &sr_homefs_lock);
    return false;
}

/* The job that fetched a copy may have had other groups. */
static bool may_read(struct sr_inode *inode, const struct stat *status)
{
    return status->st_mode & (status->st_uid == sr_home.uid ? S_IRUSR : S_IROTH) ||
           sr_known_access(inode, R_OK) == 0;
}

int sr_copies_open(struct sr_inode *inode, void (*before_wait)(struct sr_inode *inode),
                   struct stat *status, int *source)
{
    do {
        if (sr_known_stat(inode, status) != 0 || !S_ISREG(status->st_mode) ||
            !sr_is_settled(status) || !may_read(inode, status))
            return -EAGAIN;
        int fd = openat(SR_SOFTWARE_FD, name_of(inode, status).text, O_RDONLY);
        if (fd >= 0)
            return fd;
        if (before_wait)
            before_wait(inode);
    } while (!claim(inode->known));
    int fd = fetch(inode, before_wait, status, source);
    SR_LOCKED;
    inode->known->is_fetching = false;
    pthread_cond_broadcast(&sr_known_has_grown);
    return fd;
}

void sr_copies_save(const char *name, const char *data, size_t length)
{
    struct stat old;
    int64_t bytes = (int64_t)roundup(length, BLOCK);
    SR_FREE char *temporary = sr_format("new-%d", getpid());
    if (!temporary || !take_room(bytes, true))
        return;
    SR_CLOSE int fd = openat(SR_SOFTWARE_FD, temporary, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    int64_t freed = fstatat(SR_SOFTWARE_FD, name, &old, 0) == 0 ? roundup(old.st_size, BLOCK) : 0;
    if (fd < 0 || sr_write_all(fd, data, length) < 0 ||
        renameat(SR_SOFTWARE_FD, temporary, SR_SOFTWARE_FD, name) < 0) {
        unlinkat(SR_SOFTWARE_FD, temporary, 0);
        freed = bytes;
    }
    *usage -= freed;
}
