/* Keeps the list of renames that are on their way, and carries one out at home. */
#include "node/homefs/renames.h"

#include <fcntl.h>
#include <limits.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/homefs/versions.h"
#include "node/stage/plan.h"

struct pending {
    const struct sr_spooled *file;
    struct sr_inode *directory;
    char name[NAME_MAX + 1], new_name[NAME_MAX + 1];
    LIST_ENTRY(pending) link;
};

static LIST_HEAD(, pending) renames;

bool sr_renames_add(const struct sr_spooled *file, const char *name, const char *new_name)
{
    struct pending *rename = malloc(sizeof(*rename));
    if (!rename)
        return false;
    *rename = (struct pending){file, .directory = file->inode->parent};
    snprintf(rename->name, sizeof(rename->name), "%s", name);
    snprintf(rename->new_name, sizeof(rename->new_name), "%s", new_name);
    rename->directory->references++;
    LIST_INSERT_HEAD(&renames, rename, link);
    return true;
}

static struct pending *rename_of(const struct sr_spooled *file)
{
    struct pending *rename;
    LIST_FOREACH(rename, &renames, link)
    if (rename->file == file)
        break;
    return rename;
}

void sr_renames_remove(const struct sr_spooled *file)
{
    SR_FREE struct pending *rename = rename_of(file);
    if (!rename)
        return;
    LIST_REMOVE(rename, link);
    sr_inode_drop(rename->directory, 1);
}

bool sr_is_being_renamed(const struct sr_inode *directory, const char *name)
{
    const struct pending *rename;
    LIST_FOREACH(rename, &renames, link)
    if (rename->directory == directory &&
        (sr_equal(rename->name, name) || sr_equal(rename->new_name, name)))
        return true;
    return false;
}

static int open_directory(const struct sr_batch *batch)
{
    pthread_mutex_lock(&sr_homefs_lock);
    const struct pending *rename = rename_of(batch->file);
    pthread_mutex_unlock(&sr_homefs_lock);
    if (rename)
        return sr_inode_open(rename->directory, O_PATH);
    SR_FREE char *path = sr_path_parent(batch->path);
    return path ? sr_checked(open(path, O_PATH | O_DIRECTORY)) : -ENOMEM;
}

static int stat_name(int directory, const char *name, struct stat *status)
{
    SR_CLOSE int fd = sr_checked(openat(directory, name, O_PATH | O_NOFOLLOW));
    int result = fd < 0 ? fd : sr_stat_at_home(fd, SR_FROM_SERVER, status);
    return result == -ESTALE ? -ENOENT : result;
}

/* The other version came after the job's rename, so it keeps the name. */
static int set_aside(const struct sr_batch *batch, int directory, const char *new_name)
{
    SR_FREE char *place = sr_path_of(directory);
    SR_FREE char *wanted = place ? sr_path_join(place, new_name) : NULL;
    SR_FREE char *second = NULL;
    if (!wanted)
        return -ENOMEM;
    int result = sr_take_second_name(&(struct sr_batch){batch->file, .path = wanted}, &second)
                     ?: sr_checked(renameat(directory, sr_path_name(batch->path), directory,
                                            sr_path_name(second)));
    if (result == 0)
        sr_homefs_notice(SR_CONFLICT "\"%s\" changed at home; the version from %s is \"%s\"",
                         wanted, sr_home.node, sr_path_name(second));
    return result;
}

/* A new link or mode does not make the old checkpoint a new one. */
static bool is_later_version(const struct stat *theirs, const struct sr_rename *rename,
                             int64_t time)
{
    return !S_ISREG(theirs->st_mode) ||
           (sr_to_nanoseconds(theirs->st_ctim) > time &&
            (theirs->st_ino != rename->replaced || sr_to_nanoseconds(theirs->st_mtim) > time));
}

/* After a kill, the rename may have been done already. */
static int rename_at_home(struct sr_batch *batch, const struct sr_rename *rename)
{
    const char *new_name = rename->name;
    struct stat ours, theirs;
    ino_t number = batch->file->slot.inode;
    SR_CLOSE int directory = open_directory(batch);
    int source = directory < 0 ? directory
                               : sr_stat_at_home(directory, SR_FROM_SERVER, &ours)
                                     ?: stat_name(directory, sr_path_name(batch->path), &ours);
    int target = directory < 0 ? directory : stat_name(directory, new_name, &theirs);
    if ((source < 0 && source != -ENOENT) || (target < 0 && target != -ENOENT))
        return source < 0 && source != -ENOENT ? source : target;
    if (source < 0 || ours.st_ino != number) {
        if (target < 0 || theirs.st_ino != number)
            sr_homefs_notice(SR_CONFLICT "\"%s\" was moved or removed at home before it could be "
                                         "renamed to \"%s\"",
                             batch->path, new_name);
        return 0;
    }
    if (target == 0 && is_later_version(&theirs, rename, batch->changes->offset))
        return set_aside(batch, directory, new_name);
    if (renameat(directory, sr_path_name(batch->path), directory, new_name) < 0)
        return -errno;
    SR_LOCKED;
    if (batch->file->inode)
        sr_inode_rename(batch->file->inode, batch->file->inode->parent, new_name);
    return 0;
}

int sr_send_rename(struct sr_batch *batch)
{
    struct sr_rename rename = {0};
    if (batch->changes->length >= sizeof(rename))
        return -EBADMSG;
    int result = sr_spool_read(batch->changes, 0, &rename, batch->changes->length);
    if (result < 0 || !sr_path_is_name(rename.name))
        return result ?: -EBADMSG;
    if (*batch->path && (result = rename_at_home(batch, &rename)) < 0)
        return result;
    if (batch->fd < 0 || sr_stat_at_home(batch->fd, SR_FOR_TIMES, &batch->at_home) < 0)
        batch->at_home = (struct stat){0};
    return 0;
}
