/* Follows each of Slurm's output files through a hard link on the scratch disk, and appends its
 * new bytes at home. A ledger has how far each has got. */
#include "node/output/logs.h"

#include <fcntl.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/report/notices.h"
#include "node/run/private_tmp.h"
#include "node/stage/append.h"
#include "node/stage/changes.h"
#include "node/stage/copy.h"
#include "node/workdir/mode.h"

/* An entry's path is a number, the name of a hard link that survives whatever the job does to the
 * file. A log that Slurm writes straight to home has no link. */
#define LEDGER "logs"

static char *local_path(const struct sr_run *run, const struct sr_entry *entry)
{
    if (sr_equal(entry->path, SR_NOTICES))
        return sr_path_join(run->state_dir, SR_NOTICES);
    return sr_format("%s/" SR_LOGS_DIR "/%s", run->data_dir, entry->path);
}

struct place {
    char *tree;           /* the local directory that it is or will be in; NULL if it stays put */
    const char *relative; /* to the tree, and to the run's destination */
    bool must_move;       /* Slurm has opened it at home */
    bool is_in_view;
};

static void place_clear(struct place *place)
{
    free(place->tree);
}

static void locate(const struct sr_run *run, const struct sr_new_log *log, struct place *place)
{
    if (run->view && (place->relative = sr_path_below(log->path, run->view))) {
        place->tree = sr_run_tree(run);
        place->is_in_view = true;
    } else if ((place->relative = sr_below_private_tmp(log->path))) {
        place->tree = sr_private_tmp_tree(run, log->path);
    } else if (log->is_batch && sr_mode_of(run)->is_scratch &&
               (place->relative = sr_path_below(log->path, run->destination))) {
        place->tree = sr_run_tree(run);
        place->must_move = true;
    }
}

static int make_parents(const char *path, struct sr_error *err)
{
    SR_FREE char *parent = sr_path_parent(path);
    return parent ? sr_make_directories(parent, 0777, err) : sr_fail_memory(err);
}

/* With the mode that Slurm gave the file at home. */
static int create_local(const char *path, const char *home_path, struct sr_error *err)
{
    SR_AS_USER;
    struct stat there;
    if (make_parents(path, err) < 0)
        return -1;
    SR_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || (stat(home_path, &there) == 0 && fchmod(fd, there.st_mode & ACCESSPERMS) < 0))
        return sr_fail(err, "cannot make \"%s\": %m", path);
    return 0;
}

/* Returns the file, open for reading. */
static int link_local(const struct place *place, const char *link_path, struct sr_error *err)
{
    struct sr_change file = {.path = (char *)place->relative};
    SR_CLOSE int tree = open(place->tree, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    SR_CLOSE int fd = tree < 0 ? -1 : sr_change_open(tree, &file);
    SR_FREE char *source = sr_fd_path(fd);
    if (fd < 0 || !source || linkat(AT_FDCWD, source, AT_FDCWD, link_path, AT_SYMLINK_FOLLOW) < 0)
        return sr_fail(err, "cannot follow \"%s\": %m", place->relative);
    return sr_take_fd(&fd);
}

static int open_at_home(const char *path, int flags, mode_t mode)
{
    SR_AS_USER;
    mode_t mask = umask(0);
    int fd = open(path, O_RDWR | O_APPEND | O_NONBLOCK | O_CLOEXEC | flags, mode & ACCESSPERMS);
    umask(mask);
    return fd;
}

/* Only below the run's destination, which must itself be there. */
static int create_at_home(const struct sr_run *run, const char *path, int flags, mode_t mode)
{
    struct sr_error ignored;
    int fd = open_at_home(path, O_CREAT | flags, mode);
    if (fd >= 0 || errno != ENOENT || !run->destination || !sr_path_below(path, run->destination))
        return fd;
    SR_AS_USER;
    if (faccessat(AT_FDCWD, run->destination, F_OK, AT_EACCESS) < 0 ||
        make_parents(path, &ignored) < 0)
        return -1;
    return open_at_home(path, O_CREAT | flags, mode);
}

/* Does at home what Slurm did to the local file. If home is down, the first append makes it. */
static void begin_at_home(const struct sr_run *run, const struct sr_new_log *log,
                          const struct place *place, int local, struct sr_entry *entry)
{
    struct stat status = {0};
    fstat(local, &status);
    bool is_in_overlay = sr_mode_of(run)->is_overlay && place->is_in_view;
    /* srun does not pass its open mode on, but an overlay shows what Slurm has left of the file. */
    bool appends = is_in_overlay && !log->is_batch ? status.st_size > 0 : log->appends;
    bool was_copied_up = is_in_overlay && appends;
    bool truncates = !appends && !place->must_move;
    sr_set_offset(entry, local, was_copied_up ? status.st_size : 0);
    SR_CLOSE int home =
        create_at_home(run, entry->home_path, truncates ? O_TRUNC : 0, status.st_mode);
    if (home >= 0 && fstat(home, &status) == 0)
        entry->home = sr_stamp_of(&status);
}

static bool is_followed(const struct sr_ledger *ledger, const char *home_path)
{
    for (size_t i = 0; i < sr_ledger_count(ledger); i++)
        if (sr_equal(sr_ledger_at(ledger, i)->home_path, home_path))
            return true;
    return false;
}

static int follow(const struct sr_run *run, const struct sr_new_log *log, const struct place *place,
                  struct sr_entry *entry, struct sr_error *err)
{
    SR_FREE char *link_path = local_path(run, entry);
    if (!link_path)
        return sr_fail_memory(err);
    SR_CLOSE int local = link_local(place, link_path, err);
    if (local < 0)
        return -1;
    begin_at_home(run, log, place, local, entry);
    return 0;
}

int sr_log_adopt(const struct sr_run *run, const struct sr_new_log *log, char **reopen,
                 struct sr_error *err)
{
    SR_CLEANUP(place_clear) struct place place = {0};
    locate(run, log, &place);
    /* A step's output in the tree is an ordinary file, which the job may still move or remove. */
    if (!log->is_batch && (!place.tree || (place.is_in_view && !run->stage_out)))
        return 0;
    if (place.tree ? !run->destination : !log->is_on_shared_disk)
        return sr_fail(err,
                       "the output file \"%s\" would be lost with the VM; give --chdir or --output "
                       "a directory at home",
                       log->path);
    SR_LEDGER struct sr_ledger *ledger = sr_ledger_open(run->state_dir, LEDGER, true, err);
    if (!ledger)
        return -1;
    SR_FREE char *name = sr_format("%zu", sr_ledger_count(ledger));
    SR_FREE char *home_path =
        place.tree ? sr_path_join(run->destination, place.relative) : strdup(log->path);
    if (!name || !home_path ||
        (place.must_move && !(*reopen = sr_path_join(place.tree, place.relative))))
        return sr_fail_memory(err);
    if (is_followed(ledger, home_path))
        return 0;
    struct sr_entry entry = {name, home_path, SR_ENTRY_FILE,
                             .flags = log->appends ? SR_ENTRY_APPENDS : 0};
    if ((place.must_move && create_local(*reopen, home_path, err) < 0) ||
        (place.tree && follow(run, log, &place, &entry, err) < 0) ||
        sr_ledger_save(ledger, &entry, err) < 0)
        return -1;
    if (!log->is_batch || sr_ledger_find(ledger, SR_NOTICES))
        return 0;
    return sr_ledger_save(
        ledger, &(struct sr_entry){SR_NOTICES, home_path, SR_ENTRY_FILE, .flags = SR_ENTRY_APPENDS},
        err);
}

/* The old way of working ends with `mv slurm-N.out $HOME`, which may land on our copy. Returns
 * true if home's file is such a copy of the log, and moves the offset past it. */
static bool skip_jobs_own_copy(struct sr_entry *entry, int local, const struct stat *here, int home)
{
    struct stat there;
    bool is_shared = (entry->flags & SR_ENTRY_APPENDS) && here->st_nlink > 1;
    if (is_shared || sr_equal(entry->path, SR_NOTICES) || entry->attempt_end ||
        fstat(home, &there) < 0 || sr_stamp_matches(&entry->home, &there) ||
        there.st_size > here->st_size ||
        sr_common_length(local, 0, home, 0, there.st_size) != there.st_size)
        return false;
    sr_set_offset(entry, local, there.st_size);
    entry->home = sr_stamp_of(&there);
    return true;
}

/* NFS keeps written pages to itself for half a minute. */
static int flush_direct_log(const struct sr_entry *entry)
{
    SR_CLOSE int home = open_at_home(entry->home_path, 0, 0);
    return home < 0 ? 0 : fsync(home);
}

static int send_log(const struct sr_run *run, struct sr_ledger *ledger, struct sr_entry entry,
                    bool is_final, bool *has_sent, struct sr_error *err)
{
    struct stat here;
    SR_FREE char *path = local_path(run, &entry);
    SR_CLOSE int local = path ? open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (local < 0 && errno == ENOENT)
        return flush_direct_log(&entry) < 0 ? sr_fail(err, "%m") : 0;
    if (local < 0 || fstat(local, &here) < 0)
        return sr_fail(err, "%m");
    if (here.st_size < entry.offset || !sr_continues_from_offset(&entry, local))
        sr_set_offset(&entry, local, 0);
    if (here.st_size == entry.offset)
        return 0;
    /* While the job runs, a missing file may be one that its mv is about to make. */
    SR_CLOSE int home = is_final || !entry.home.inode
                            ? create_at_home(run, entry.home_path, 0, here.st_mode)
                            : open_at_home(entry.home_path, 0, 0);
    if (home < 0)
        return errno == ENOENT && !is_final ? 0 : sr_fail(err, "%m");
    if (skip_jobs_own_copy(&entry, local, &here, home) && !is_final)
        return sr_ledger_save(ledger, &entry, err);
    *has_sent = true;
    SR_AS_USER;
    return sr_append_home(ledger, &entry, local, here.st_size, home, err);
}

int sr_logs_send(const struct sr_run *run, bool is_final, bool *has_sent, struct sr_error *err)
{
    SR_LEDGER struct sr_ledger *ledger = sr_ledger_open(run->state_dir, LEDGER, true, err);
    if (!ledger)
        return -1;
    const struct sr_entry *notices = sr_ledger_find(ledger, SR_NOTICES);
    for (size_t i = 0; i <= sr_ledger_count(ledger); i++) {
        const struct sr_entry *entry = sr_ledger_at(ledger, i);
        if (entry == notices)
            continue;
        entry = entry ? entry : notices;
        if (send_log(run, ledger, *entry, is_final, has_sent, err) < 0)
            return sr_fail_within(err, "cannot write the output file \"%s\"", entry->home_path);
    }
    return 0;
}

static bool has_local_bytes(const struct sr_run *run, const struct sr_entry *entry)
{
    struct stat status;
    SR_FREE char *path = local_path(run, entry);
    return !path || (stat(path, &status) < 0 ? errno != ENOENT : status.st_size > 0);
}

bool sr_logs_are_at_home(const struct sr_run *run)
{
    struct sr_error ignored;
    SR_LEDGER struct sr_ledger *ledger = sr_ledger_open(run->state_dir, LEDGER, false, &ignored);
    for (size_t i = 0; ledger && i < sr_ledger_count(ledger); i++)
        if (has_local_bytes(run, sr_ledger_at(ledger, i)))
            return false;
    return ledger && !has_local_bytes(run, &(struct sr_entry){.path = SR_NOTICES});
}

int sr_logs_paths(const struct sr_run *run, struct sr_strv *paths, struct sr_error *err)
{
    SR_LEDGER struct sr_ledger *ledger = sr_ledger_open(run->state_dir, LEDGER, false, err);
    for (size_t i = 0; ledger && i < sr_ledger_count(ledger); i++) {
        const char *relative = sr_path_below(sr_ledger_at(ledger, i)->home_path, run->destination);
        if (relative && sr_strv_add(paths, relative) < 0)
            return sr_fail_memory(err);
    }
    return ledger ? 0 : -1;
}

char *sr_logs_main_path(const struct sr_run *run)
{
    struct sr_error ignored;
    SR_LEDGER struct sr_ledger *ledger = sr_ledger_open(run->state_dir, LEDGER, false, &ignored);
    const struct sr_entry *notices = ledger ? sr_ledger_find(ledger, SR_NOTICES) : NULL;
    return notices ? strdup(notices->home_path) : NULL;
}
