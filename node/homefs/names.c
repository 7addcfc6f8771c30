/* Looks names up, and makes, renames and removes them. Home decides each of these before the call
 * returns, which is what makes them usable as claims. */
#include <limits.h>
#include <sys/param.h>

#include "lib/util/clock.h"
#include "node/fs/path.h"
#include "node/homefs/backlog.h"
#include "node/homefs/burst.h"
#include "node/homefs/lanes.h"
#include "node/homefs/policy.h"
#include "node/homefs/renames.h"
#include "node/homefs/requests.h"
#include "node/homefs/shown.h"
#include "node/homefs/software_roots.h"
#include "node/homefs/stream.h"
#include "node/homefs/trees.h"

#define CLAIM_NANOSECONDS (24 * 3600 * INT64_C(1000000000))

/* It spares a job that makes many files a lookup of each directory on their way. */
enum { BURST_TIMEOUT_MS = 100 };
enum { CLAIM_BYTES = 256, FREE_RECHECKS = 4, RECHECK_STEP_MS = 50, LONGEST_TRUST_MS = 1000 };
enum { SAME_QUESTION_MS = 20 }; /* os.makedirs(), for one, looks at a name several times in a row */

static int look_up_status(struct sr_inode *parent, const char *name, struct sr_inode **inode,
                          struct stat *status)
{
    SR_CLOSE int fd = -1;
    int result = sr_inode_look_up(parent, name, inode, &fd);
    if (result == 0)
        sr_software_classify(parent, *inode, name);
    return result ?: sr_view_stat_open(*inode, fd, SR_FOR_READ, status);
}

/* NFS has dropped the names from before a directory's last change that it knows of. */
static bool has_news_after_change(struct sr_inode *directory, struct sr_news_mark mark)
{
    struct stat status;
    SR_CLOSE int fd = sr_inode_open(directory, O_PATH);
    if (sr_stat_at_home(fd, SR_AS_CACHED, &status) == 0)
        mark.home_time = MAX(mark.home_time, sr_to_nanoseconds(status.st_ctim) + 1);
    SR_LOCKED;
    return sr_has_heard_since(&mark);
}

enum trust { TRUSTED, EXPIRED, HAS_NEWS };

/* How the directory's last recheck stands for the inode, and from when on news counts. */
static enum trust trust_in(const struct sr_inode *parent, const struct sr_inode *inode,
                           int64_t changed, struct sr_news_mark *mark)
{
    SR_LOCKED;
    if (inode->spooled || (inode->burst && inode->burst->names.count) || inode->is_software ||
        inode->leads_to_software)
        return TRUSTED;
    bool is_in_use = inode->finds > FREE_RECHECKS;
    int64_t most =
        is_in_use ? LONGEST_TRUST_MS : (parent->rechecks - FREE_RECHECKS) * RECHECK_STEP_MS;
    *mark = parent->rechecked;
    if (sr_now_ms() - mark->ms >= MAX(most, sr_is_caching() ? SAME_QUESTION_MS : 0))
        return EXPIRED;
    /* The locks and changes in a directory that is in use, as of a database, are no news of it. */
    if (is_in_use) {
        mark->news.locks = sr_news.locks;
        mark->home_time = MAX(mark->home_time, changed + 1);
    }
    return !(is_in_use && inode->is_changed) && sr_has_heard_since(mark) ? HAS_NEWS : TRUSTED;
}

/* The kernel fails mkdir, link and O_EXCL by itself if a lookup finds the name, and does not say
 * that it is about to. NFS would go on finding a lock that another host has removed for up to a
 * minute. So the server is asked again about what may be such a lock: at first and after news, and
 * otherwise once a second where that comes up a lot or the job uses what is inside. */
static bool needs_recheck(struct sr_inode *parent, const struct sr_inode *inode,
                          const struct stat *status)
{
    struct sr_news_mark mark;
    bool is_small =
        S_ISDIR(status->st_mode) ? status->st_nlink <= 2 : status->st_size <= CLAIM_BYTES;
    int64_t changed = sr_to_nanoseconds(status->st_ctim);
    if (!sr_home.is_nfs || !is_small || sr_home_now() - changed > CLAIM_NANOSECONDS)
        return false;
    enum trust trust = trust_in(parent, inode, changed, &mark);
    return trust == EXPIRED || (trust == HAS_NEWS && has_news_after_change(parent, mark));
}

/* It serves others only once it is answered. Until then, NFS has the old names for them. Only those
 * for locks count towards a longer trust, and several at once count as one. */
static void recheck(struct sr_inode *directory, bool is_for_lock)
{
    struct stat status;
    pthread_mutex_lock(&sr_homefs_lock);
    const struct sr_news_mark asked = sr_news_mark();
    pthread_mutex_unlock(&sr_homefs_lock);
    SR_CLOSE int fd = sr_inode_open(directory, O_PATH);
    sr_stat_at_home(fd, SR_FROM_SERVER, &status);
    SR_LOCKED;
    if (!is_for_lock || asked.ms < directory->rechecked.ms)
        return;
    directory->rechecked = asked;
    directory->rechecked.ms = sr_now_ms();
    directory->rechecks += directory->rechecks < FREE_RECHECKS + LONGEST_TRUST_MS / RECHECK_STEP_MS;
}

/* Before MPI-IO creates a file, each rank looks for it and then asks for its directory's file
 * system. Unless that is NFS, one rank creates it, and the others expect to find it at once. */
static bool may_be_mpi_file(const struct sr_inode *parent)
{
    SR_LOCKED;
    return sr_home.is_nfs && sr_home.spans_nodes && parent->had_statfs;
}

static bool is_ruled_out(struct sr_inode *parent, const char *name)
{
    SR_LOCKED;
    return sr_burst_rules_out(parent, name);
}

static double timeout_of(const struct sr_inode *directory)
{
    int64_t now = sr_now_ms();
    if (directory->is_software || directory->leads_to_software)
        return sr_grant_timeout(SR_SOFTWARE_TIMEOUT_MS, now);
    return now < directory->is_walked_until_ms ? sr_grant_timeout(BURST_TIMEOUT_MS, now) : 0;
}

static int look_up_at_home(struct sr_inode *parent, const char *name, struct sr_inode **inode,
                           struct fuse_entry_param *entry)
{
    /* A share that hangs must not hold up a job that does not use it. */
    int result = sr_tree_look_up(parent, name, inode);
    if (result != SR_NOT_A_TREE)
        return result ?: sr_view_stat(*inode, SR_AS_CACHED, &entry->attr);
    if (is_ruled_out(parent, name))
        return -ENOENT;
    result = look_up_status(parent, name, inode, &entry->attr);
    if (result == 0 ? needs_recheck(parent, *inode, &entry->attr)
                    : result == -ENOENT && may_be_mpi_file(parent)) {
        SR_INODE struct sr_inode *former = SR_TAKE(*inode);
        recheck(parent, result == 0);
        result = look_up_status(parent, name, inode, &entry->attr);
    }
    SR_LOCKED;
    if (result == -ENOENT)
        sr_burst_note_missing(parent, name);
    else if (result == 0 && S_ISDIR((*inode)->type))
        entry->entry_timeout = timeout_of(*inode);
    return result;
}

static int look_up_software(struct sr_inode *parent, const char *name, struct sr_inode **inode,
                            struct fuse_entry_param *entry)
{
    int result = sr_software_look_up(parent, name, inode, &entry->attr, &entry->attr_timeout);
    entry->entry_timeout = entry->attr_timeout;
    return result;
}

static int await_rename(const struct sr_inode *parent, const char *name)
{
    SR_LOCKED;
    return sr_is_being_renamed(parent, name) ? sr_backlog_await_events() : 0;
}

/* The kernel's reference is the one that the lookup gave. */
static void look_up(fuse_req_t request, fuse_ino_t number, const char *name)
{
    struct fuse_entry_param entry = {0};
    struct sr_inode *parent = sr_inode_of(number);
    SR_INODE struct sr_inode *inode = NULL;
    int result = await_rename(parent, name) ?: look_up_software(parent, name, &inode, &entry);
    if (result == SR_NOT_CACHED)
        result = look_up_at_home(parent, name, &inode, &entry);
    entry.ino = sr_number_of(inode);
    if (result < 0)
        sr_reply_result(request, result);
    else if (fuse_reply_entry(request, &entry) == 0)
        inode = NULL;
}

static void forget(fuse_req_t request, fuse_ino_t number, uint64_t lookups)
{
    pthread_mutex_lock(&sr_homefs_lock);
    sr_inode_drop(sr_inode_of(number), lookups);
    pthread_mutex_unlock(&sr_homefs_lock);
    fuse_reply_none(request);
}

static void note_making(struct sr_inode *parent, const char *name)
{
    SR_LOCKED;
    parent->is_changed = true;
    sr_burst_note_making(parent, name);
}

/* Whether it has worked or not, the job may conclude something from it. */
static void note_answer(bool ends_burst)
{
    SR_LOCKED;
    sr_news.answers++;
    if (ends_burst)
        sr_burst_end();
}

static struct sr_news_mark mark_before_answer(void)
{
    SR_LOCKED;
    struct sr_news_mark mark = sr_news_mark();
    mark.news.answers++;
    return mark;
}

/* Another job may claim the name before we can look at it. The call has still succeeded, so the
 * kernel gets an inode that its next lookup will find gone. */
static void reply_with_made(fuse_req_t request, struct sr_inode *parent, const char *name,
                            mode_t type, const struct sr_news_mark *before)
{
    struct fuse_entry_param entry = {0};
    SR_INODE struct sr_inode *inode = NULL;
    SR_CLOSE int fd = -1;
    if (sr_inode_look_up(parent, name, &inode, &fd) == 0)
        sr_inode_note_change(inode);
    if (!inode || inode->type != type ||
        sr_view_stat_open(inode, fd, SR_FOR_READ, &entry.attr) < 0) {
        SR_LOCKED;
        sr_inode_drop(inode, 1);
        inode = sr_inode_make(parent, name, type);
        entry.attr = (struct stat){.st_mode = type, .st_nlink = 1};
    } else if (S_ISDIR(type)) {
        SR_LOCKED;
        sr_burst_note_new_directory(inode, &entry.attr, before);
    }
    entry.ino = sr_number_of(inode);
    if (!inode)
        sr_reply_result(request, -ENOMEM);
    else if (fuse_reply_entry(request, &entry) == 0)
        inode = NULL;
}

static void make(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode, dev_t device,
                 const char *target)
{
    note_making(sr_inode_of(parent), name);
    SR_CLOSE int directory = sr_reach_in_order(sr_inode_of(parent));
    const struct sr_news_mark before = mark_before_answer();
    umask(sr_caller_of(request).umask);
    int result = directory < 0   ? directory
                 : target        ? sr_checked(symlinkat(target, directory, name))
                 : S_ISDIR(mode) ? sr_checked(mkdirat(directory, name, mode & ALLPERMS))
                                 : sr_checked(mknodat(directory, name, mode, device));
    note_answer(false);
    if (result < 0) {
        sr_reply_result(request, result);
        return;
    }
    sr_give_callers_group(directory, name, sr_caller_of(request));
    reply_with_made(request, sr_inode_of(parent), name, mode & S_IFMT, &before);
}

static void make_node(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      dev_t device)
{
    make(request, parent, name, mode, device, NULL);
}

static void make_directory(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    make(request, parent, name, S_IFDIR | mode, 0, NULL);
}

static void make_symlink(fuse_req_t request, const char *target, fuse_ino_t parent,
                         const char *name)
{
    make(request, parent, name, S_IFLNK, 0, target);
}

static void make_link(fuse_req_t request, fuse_ino_t number, fuse_ino_t parent, const char *name)
{
    struct fuse_entry_param entry = {.ino = number};
    struct sr_inode *inode = sr_inode_of(number);
    note_making(sr_inode_of(parent), name);
    SR_CLOSE int fd = sr_reach_in_order(inode);
    SR_CLOSE int directory = fd < 0 ? fd : sr_inode_open(sr_inode_of(parent), O_PATH);
    int result = directory < 0 ? directory
                               : sr_checked(linkat(AT_FDCWD, sr_proc_path(fd).text, directory, name,
                                                   AT_SYMLINK_FOLLOW));
    note_answer(false);
    if (result < 0 || (result = sr_stat_at_home(fd, SR_FOR_TIMES, &entry.attr)) < 0) {
        sr_reply_result(request, result);
        return;
    }
    SR_FREE char *place = sr_path_of(directory);
    pthread_mutex_lock(&sr_homefs_lock);
    if (place && inode->opens) {
        free(inode->link_path);
        inode->link_path = sr_path_join(place, name);
    }
    sr_shown_apply(&entry.attr);
    inode->references++;
    pthread_mutex_unlock(&sr_homefs_lock);
    if (fuse_reply_entry(request, &entry) != 0)
        sr_inode_putp(&inode);
}

/* A file that we still hold would stay as .nfsXXXX, and its directory could not be removed. */
static int reach_for_removal(fuse_ino_t parent)
{
    int result = sr_await_closed_files();
    if (result < 0)
        return result;
    sr_await_releases();
    pthread_mutex_lock(&sr_homefs_lock);
    if ((result = sr_backlog_await_events()) == 0)
        sr_queue_await_closes();
    pthread_mutex_unlock(&sr_homefs_lock);
    if (sr_caller_is_gone())
        return -EINTR;
    return result ?: sr_inode_open(sr_inode_of(parent), O_PATH);
}

struct removal {
    struct sr_inode *parent, *inode;
    const char *name;
};

static int remove_only_name(void *context)
{
    const struct removal *removal = context;
    struct stat status;
    int result = sr_view_stat(removal->inode, SR_AS_CACHED, &status);
    if (result < 0 || status.st_nlink != 1)
        return result ?: -EBUSY;
    SR_CLOSE int directory = sr_inode_open(removal->parent, O_PATH);
    result = directory < 0 ? directory : sr_checked(unlinkat(directory, removal->name, 0));
    return result == -ENOENT ? 0 : result;
}

/* A job that is over its quota can remove the file that does not fit, as it could at home. */
static int remove_refused(struct sr_inode *parent, const char *name, int refusal)
{
    SR_INODE struct sr_inode *inode = NULL;
    if ((refusal != -ENOSPC && refusal != -EDQUOT) ||
        sr_inode_look_up(parent, name, &inode, NULL) < 0)
        return refusal;
    SR_LOCKED;
    struct removal removal = {parent, inode, name};
    return sr_backlog_remove_refused(inode->spooled, remove_only_name, &removal, refusal) ? refusal
                                                                                          : 0;
}

/* On a share, the daemon's own directory may be all that is left in one of the job's. */
static int remove_at_home(int directory, const char *name, int flags)
{
    int result = sr_checked(unlinkat(directory, name, flags));
    if (result != -ENOTEMPTY)
        return result;
    sr_lanes_await_removal();
    sr_stream_remove_journal();
    return sr_checked(unlinkat(directory, name, flags));
}

static void remove_name(fuse_req_t request, fuse_ino_t parent, const char *name, int flags)
{
    sr_software_prepare_removal(sr_inode_of(parent), name);
    SR_CLOSE int directory = reach_for_removal(parent);
    int result = directory < 0 ? remove_refused(sr_inode_of(parent), name, directory)
                               : remove_at_home(directory, name, flags);
    note_answer(true);
    sr_cache_update_paths();
    sr_reply_result(request, result);
}

static void remove_file(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    remove_name(request, parent, name, 0);
}

static void remove_directory(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    remove_name(request, parent, name, AT_REMOVEDIR);
}

static bool has_backlog(const struct sr_inode *inode)
{
    SR_LOCKED;
    return inode->spooled;
}

/* Only where home is sure to agree. */
static int rename_later(struct sr_inode *parent, struct sr_inode *inode, const char *name,
                        const char *new_name)
{
    SR_INODE struct sr_inode *replaced = NULL;
    struct stat status;
    if (!has_backlog(inode) || sr_view_stat(inode, SR_AS_CACHED, &status) < 0 ||
        status.st_size < SR_LEAST_RENAMED)
        return SR_NOT_SPOOLED;
    int found = look_up_status(parent, new_name, &replaced, &status);
    if ((found == 0
             ? !S_ISREG(status.st_mode) || status.st_uid != sr_home.uid || has_backlog(replaced)
             : found != -ENOENT) ||
        sr_inode_access(parent, W_OK | X_OK) < 0)
        return SR_NOT_SPOOLED;
    sr_await_releases();
    return sr_cache_rename(inode, name, new_name, found == 0 ? replaced : NULL);
}

/* As on NFS, a file that is still open is sent before it gets its new name. */
static void rename_name(fuse_req_t request, fuse_ino_t parent, const char *name,
                        fuse_ino_t new_parent, const char *new_name, unsigned flags)
{
    SR_INODE struct sr_inode *inode = NULL;
    sr_software_prepare_removal(sr_inode_of(parent), name);
    sr_software_prepare_removal(sr_inode_of(new_parent), new_name);
    note_making(sr_inode_of(new_parent), new_name);
    /* mv tries a flag first, and NFS takes none. */
    int result = flags && sr_home.is_nfs
                     ? -EINVAL
                     : sr_inode_look_up(sr_inode_of(parent), name, &inode, NULL);
    if (result == 0 && !flags && parent == new_parent &&
        rename_later(sr_inode_of(parent), inode, name, new_name) == 0) {
        sr_reply_result(request, 0);
        return;
    }
    result = result ?: sr_await_inode(inode);
    SR_CLOSE int from = result ?: reach_for_removal(parent);
    SR_CLOSE int to = from < 0 ? from : sr_inode_open(sr_inode_of(new_parent), O_PATH);
    result = to < 0 ? to : sr_checked(renameat2(from, name, to, new_name, flags));
    note_answer(true);
    if (result == 0) {
        sr_cache_update_paths();
        SR_LOCKED;
        sr_inode_rename(inode, sr_inode_of(new_parent), new_name);
    }
    sr_reply_result(request, result);
}

static void read_link(fuse_req_t request, fuse_ino_t number)
{
    char target[PATH_MAX + 1] = "";
    SR_FREE char *known = NULL;
    if (sr_software_read_link(sr_inode_of(number), &known) == 0) {
        fuse_reply_readlink(request, known);
        return;
    }
    SR_CLOSE int fd = sr_inode_open(sr_inode_of(number), O_PATH);
    int result = fd < 0 ? fd : sr_checked(readlinkat(fd, "", target, PATH_MAX));
    if (result < 0)
        sr_reply_result(request, result);
    else
        fuse_reply_readlink(request, target);
}

void sr_add_name_operations(struct fuse_lowlevel_ops *table)
{
    table->lookup = look_up;
    table->forget = forget;
    table->mknod = make_node;
    table->mkdir = make_directory;
    table->symlink = make_symlink;
    table->link = make_link;
    table->unlink = remove_file;
    table->rmdir = remove_directory;
    table->rename = rename_name;
    table->readlink = read_link;
}
