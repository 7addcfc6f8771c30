/* Lists what is to be downloaded, checks that it fits on the disk, and copies it in pieces of 64
 * MiB. */
#include "node/stage/download.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "lib/util/file.h"
#include "lib/util/grow.h"
#include "lib/util/text.h"
#include "lib/util/units.h"
#include "node/fs/path.h"
#include "node/fs/user.h"
#include "node/process/progress.h"
#include "node/stage/copy_threads.h"
#include "node/stage/deliver.h"
#include "node/stage/ledger.h"
#include "node/stage/stage_in.h"

enum { COPIERS = 16, PIECE = 64 << 20, BLOCK = 1 << 20 };

struct item {
    char *source;
    char *path; /* in scratch */
    struct stat status;
};

struct download {
    int scratch;
    struct item *items; /* a directory comes before what it holds */
    size_t count;
    struct sr_error *err;
};

struct piece {
    const struct item *item;
    off_t offset;
};

struct copying {
    int scratch;
    const struct piece *pieces;
};

static void download_clear(struct download *download)
{
    for (size_t i = 0; i < download->count; i++) {
        free(download->items[i].source);
        free(download->items[i].path);
    }
    free(download->items);
    sr_closep(&download->scratch);
}

static int fail(struct sr_error *err, const char *source)
{
    return sr_fail(err, "cannot download \"%s\": %m", source);
}

/* Adds an entry to the list. A link that the user named is followed; links further down stay. */
static int note(struct download *download, const char *source, const char *path, bool is_named)
{
    struct stat status;
    sr_progress();
    if (fstatat(AT_FDCWD, source, &status, is_named ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return fail(download->err, source);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode))
        return is_named ? sr_fail(download->err, "cannot download \"%s\": it is not a file", source)
                        : 0;
    if (S_ISDIR(status.st_mode) && sr_path_is_too_deep(path))
        return sr_fail(download->err, "cannot download \"%.100s...\": it is " SR_TOO_DEEP, path);
    struct item *item = SR_GROW(download);
    if (!item)
        return sr_fail_memory(download->err);
    *item = (struct item){strdup(source), strdup(path), status};
    return item->source && item->path ? 0 : sr_fail_memory(download->err);
}

/* A loop in the share ends at the limit of depth. */
static int note_children(struct download *download, const char *source, const char *path)
{
    SR_STRV struct sr_strv names = {0};
    SR_CLOSE int directory = open(source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || sr_list_names(directory, &names) < 0)
        return fail(download->err, source);
    sr_strv_foreach (name, &names) {
        SR_FREE char *child_source = sr_path_join(source, name);
        SR_FREE char *child = sr_path_join(path, name);
        if (!child_source || !child)
            return sr_fail_memory(download->err);
        if (note(download, child_source, child, false) < 0)
            return -1;
    }
    return 0;
}

static int survey(struct download *download, const struct sr_strv *sources)
{
    SR_STRV struct sr_strv names = {0};
    sr_strv_foreach (source, sources) {
        const char *name = sr_path_name(source);
        if (sr_strv_has(&names, name) ||
            faccessat(download->scratch, name, F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0)
            return sr_fail(download->err,
                           "cannot download \"%s\": its name is taken by another input", source);
        if (sr_strv_add(&names, name) < 0)
            return sr_fail_memory(download->err);
        if (note(download, source, name, true) < 0)
            return -1;
    }
    for (size_t i = 0; i < download->count; i++)
        if (S_ISDIR(download->items[i].status.st_mode) &&
            note_children(download, download->items[i].source, download->items[i].path) < 0)
            return -1;
    return 0;
}

static int check_room(const struct download *download, const struct sr_download_plan *plan)
{
    struct statvfs disk;
    if (fstatvfs(download->scratch, &disk) < 0)
        return sr_fail(download->err, "cannot measure the scratch disk: %m");
    uint64_t blocks = 0;
    for (size_t i = 0; i < download->count; i++)
        blocks += howmany((uint64_t)download->items[i].status.st_size, disk.f_frsize);
    uint64_t reserve = howmany((uint64_t)plan->reserve, disk.f_frsize);
    if (plan->make_room) {
        plan->make_room(plan->context, (int64_t)((blocks + reserve) * disk.f_frsize));
        fstatvfs(download->scratch, &disk);
    }
    uint64_t room = disk.f_bavail - MIN(disk.f_bavail, reserve);
    if (blocks > room)
        return sr_fail(download->err,
                       "--stage-in needs %" PRIu64 "M, but the local disk has room for %" PRIu64
                       "M; stage in less, or read it in place with --mount",
                       howmany(blocks * disk.f_frsize, SR_MIB), room * disk.f_frsize / SR_MIB);
    if (disk.f_files && download->count > disk.f_favail)
        return sr_fail(download->err,
                       "--stage-in has %zu files, but the local disk has room for %" PRIu64
                       "; stage in less, or read them in place with --mount",
                       download->count, (uint64_t)disk.f_favail);
    return 0;
}

/* Makes a directory, a link, or an empty file for the copiers to fill. */
static int create(int scratch, const struct item *item)
{
    char target[PATH_MAX] = {0};
    const char *name = sr_path_name(item->path);
    SR_FREE char *above = sr_path_parent(item->path);
    SR_CLOSE int parent = above ? sr_open_beneath(scratch, above, O_PATH | O_DIRECTORY) : -1;
    if (parent < 0)
        return -1;
    if (S_ISDIR(item->status.st_mode))
        return mkdirat(parent, name, S_IRWXU);
    if (S_ISREG(item->status.st_mode))
        return mknodat(parent, name, S_IFREG | S_IRUSR | S_IWUSR, 0);
    return readlink(item->source, target, sizeof(target) - 1) < 0 ? -1
                                                                  : symlinkat(target, parent, name);
}

static int copy_piece(int scratch, const struct item *item, off_t offset, struct sr_error *err)
{
    struct stat now;
    off_t end = MIN(offset + PIECE, item->status.st_size);
    SR_FREE char *block = malloc(BLOCK);
    SR_CLOSE int from = block ? open(item->source, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    SR_CLOSE int to = from < 0 ? -1 : sr_open_beneath(scratch, item->path, O_WRONLY);
    if (to < 0 || lseek(to, offset, SEEK_SET) < 0)
        return fail(err, item->source);
    for (ssize_t got = 1; got > 0 && offset < end; offset += got) {
        got = pread(from, block, MIN(end - offset, BLOCK), offset);
        if (got < 0 || sr_write_all(to, block, got) < 0)
            return fail(err, item->source);
        sr_progress();
    }
    if (fstat(from, &now) < 0)
        return fail(err, item->source);
    /* Pieces of two versions would make a file that never was. */
    if (offset < end || now.st_size != item->status.st_size ||
        now.st_mtime != item->status.st_mtime)
        return sr_fail(err, "cannot download \"%s\": it changed during the copy", item->source);
    return 0;
}

static int copy_listed_piece(size_t index, void *context, struct sr_error *err)
{
    const struct copying *copying = context;
    const struct piece *piece = &copying->pieces[index];
    return copy_piece(copying->scratch, piece->item, piece->offset, err);
}

static size_t piece_count(const struct item *item)
{
    return S_ISREG(item->status.st_mode) ? howmany((uint64_t)item->status.st_size, PIECE) : 0;
}

static int copy_contents(const struct download *download)
{
    size_t count = 0;
    for (size_t i = 0; i < download->count; i++)
        count += piece_count(&download->items[i]);
    SR_FREE struct piece *pieces = calloc(count + 1, sizeof(*pieces));
    if (!pieces)
        return sr_fail_memory(download->err);
    count = 0;
    for (size_t i = 0; i < download->count; i++)
        for (size_t piece = 0; piece < piece_count(&download->items[i]); piece++)
            pieces[count++] = (struct piece){&download->items[i], (off_t)piece * PIECE};
    return sr_copy_threads_run(count, COPIERS, copy_listed_piece,
                               &(struct copying){download->scratch, pieces}, download->err);
}

int sr_download(const struct sr_download_plan *plan, struct sr_error *err)
{
    SR_LEDGER struct sr_ledger *ledger = NULL;
    if (plan->sends_scratch_home &&
        !(ledger = sr_ledger_open(plan->state_dir, SR_FILES_LEDGER, true, err)))
        return -1;
    SR_CLEANUP(download_clear)
    struct download download = {
        .scratch = open(plan->scratch, O_PATH | O_DIRECTORY | O_CLOEXEC),
        .err = err,
    };
    if (download.scratch < 0)
        return sr_fail(err, "cannot open the job's scratch directory: %m");
    SR_AS_USER;
    if (survey(&download, plan->sources) < 0 || check_room(&download, plan) < 0)
        return -1;
    for (size_t i = 0; i < download.count; i++, sr_progress())
        if (create(download.scratch, &download.items[i]) < 0)
            return fail(err, download.items[i].source);
    if (copy_contents(&download) < 0)
        return -1;
    for (size_t i = download.count; i-- > 0; sr_progress()) {
        const struct item *item = &download.items[i];
        if (sr_stage_in_finish(download.scratch, ledger, item->source, &item->status, item->path,
                               err) < 0)
            return -1;
    }
    return 0;
}
