/* Copies the paths of --stage-in one depth at a time, and records each copy in the ledger, so
 * that it goes back home only if the job changes it. */
#include "node/stage/stage_in.h"

#include <fcntl.h>
#include <limits.h>

#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/fs/user.h"
#include "node/process/progress.h"
#include "node/stage/copy.h"
#include "node/stage/copy_threads.h"
#include "node/stage/deliver.h"
#include "node/stage/ledger.h"

#define AS_COPIER(staging)          \
    SR_CLEANUP(sr_restore_identity) \
    __attribute__((unused)) bool was_user_ = sr_act_as_user(!(staging)->is_overlay)

static int fail(const struct sr_staging *staging, const char *source)
{
    return sr_fail(staging->err, "cannot stage in \"%s\": %m", source);
}

static int open_parent(const struct sr_staging *staging, const char *path)
{
    SR_FREE char *parent = sr_path_parent(path);
    return parent ? sr_open_beneath(staging->tree, parent, O_PATH | O_DIRECTORY) : -1;
}

/* Gives the copy its source's attributes, and records that it need not go home as it is. */
int sr_staging_finish(const struct sr_staging *staging, const char *source,
                      const struct stat *status, const char *path)
{
    AS_COPIER(staging);
    const struct timespec times[] = {status->st_atim, status->st_mtim};
    const char *name = sr_path_name(path);
    bool keeps_owner = staging->is_overlay;
    mode_t mode = status->st_mode & (S_ISDIR(status->st_mode) ? ALLPERMS : ACCESSPERMS);
    struct stat copy;
    if (!keeps_owner)
        mode |= S_ISDIR(status->st_mode) ? S_IRWXU : S_IRUSR;
    SR_CLOSE int parent = open_parent(staging, path);
    if (parent < 0 ||
        fchownat(parent, name, keeps_owner ? status->st_uid : sr_user_uid(),
                 keeps_owner ? status->st_gid : sr_user_gid(), AT_SYMLINK_NOFOLLOW) < 0 ||
        (!S_ISLNK(status->st_mode) && fchmodat(parent, name, mode, 0) < 0) ||
        utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW) < 0 ||
        fstatat(parent, name, &copy, AT_SYMLINK_NOFOLLOW) < 0)
        return fail(staging, source);
    const struct sr_entry entry = {
        .path = path,
        .kind = S_ISDIR(status->st_mode) ? SR_ENTRY_DIRECTORY : SR_ENTRY_FILE,
        .flags = SR_ENTRY_STAGED_IN,
        .local = sr_stamp_of(&copy),
        .home = sr_stamp_of(status),
        .local_mode = mode,
    };
    return staging->ledger ? sr_ledger_save(staging->ledger, &entry, staging->err) : 0;
}

int sr_stage_in_finish(int scratch, struct sr_ledger *ledger, const char *source,
                       const struct stat *status, const char *path, struct sr_error *err)
{
    return sr_staging_finish(&(struct sr_staging){scratch, false, ledger, err, NULL}, source,
                             status, path);
}

int sr_staging_make_directory(const struct sr_staging *staging, const char *path)
{
    AS_COPIER(staging);
    SR_CLOSE int parent = open_parent(staging, path);
    if (parent < 0 || (mkdirat(parent, sr_path_name(path), S_IRWXU) < 0 && errno != EEXIST))
        return -1;
    SR_CLOSE int made = sr_open_beneath(staging->tree, path, O_PATH | O_DIRECTORY);
    return made < 0 ? -1 : 0;
}

/* A broken stream, or an input that is named twice, leaves a copy that may be read-only. */
int sr_staging_create_file(const struct sr_staging *staging, const char *path)
{
    AS_COPIER(staging);
    struct stat earlier;
    const char *name = sr_path_name(path);
    SR_CLOSE int parent = open_parent(staging, path);
    if (parent < 0)
        return -1;
    if (fstatat(parent, name, &earlier, AT_SYMLINK_NOFOLLOW) == 0 &&
        earlier.st_uid == sr_user_uid())
        unlinkat(parent, name, 0);
    return sr_open_beneath(parent, name, O_WRONLY | O_CREAT | O_TRUNC);
}

int sr_staging_make_link(const struct sr_staging *staging, const char *target, const char *path)
{
    AS_COPIER(staging);
    SR_CLOSE int parent = open_parent(staging, path);
    if (parent < 0 || (unlinkat(parent, sr_path_name(path), 0) < 0 && errno != ENOENT))
        return -1;
    return symlinkat(target, parent, sr_path_name(path));
}

static int copy_file(const struct sr_staging *staging, const char *source, struct stat *status,
                     const char *path)
{
    SR_CLOSE int from = open(source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (from < 0 || fstat(from, status) < 0)
        return -1;
    if (!S_ISREG(status->st_mode)) {
        errno = EINVAL;
        return -1;
    }
    SR_CLOSE int to = sr_staging_create_file(staging, path);
    return to < 0 ? -1 : sr_copy_content(from, to, status->st_size);
}

int sr_staging_copy_file(const struct sr_staging *staging, const char *source, const char *path)
{
    struct stat status;
    if (copy_file(staging, source, &status, path) < 0)
        return fail(staging, source);
    return sr_staging_finish(staging, source, &status, path);
}

static int copy_link(const struct sr_staging *staging, const char *source, const char *path)
{
    char target[PATH_MAX] = {0};
    if (readlink(source, target, sizeof(target) - 1) < 0)
        return -1;
    return sr_staging_make_link(staging, target, path);
}

/* The entries of one depth in a tree, which are copied side by side. */
struct level {
    const struct sr_staging *staging;
    const char *source; /* of the tree */
    const char *path;
    int depth;
    struct sr_strv entries;         /* relative to both */
    struct directory **directories; /* for each entry; NULL unless it is one */
};

struct directory {
    struct stat status;
    struct sr_strv names;
};

static void level_clear(struct level *level)
{
    for (size_t i = 0; level->directories && i < level->entries.count; i++) {
        if (level->directories[i])
            sr_strv_clear(&level->directories[i]->names);
        free(level->directories[i]);
    }
    free(level->directories);
    sr_strv_clear(&level->entries);
}

static int begin_directory(const struct level *level, size_t index, const char *source,
                           const struct stat *status, const char *path)
{
    struct directory *directory = level->directories[index] = calloc(1, sizeof(*directory));
    SR_CLOSE int fd = directory ? open(source, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0 || sr_list_names(fd, &directory->names) < 0)
        return -1;
    directory->status = *status;
    return sr_staging_make_directory(level->staging, path);
}

/* A link that the user named is followed; links further down stay links. */
static int copy_entry(size_t index, void *context, struct sr_error *err)
{
    const struct level *level = context;
    struct sr_staging staging = *level->staging;
    struct stat status;
    SR_FREE char *source = sr_path_join(level->source, level->entries.items[index]);
    SR_FREE char *path = sr_path_join(level->path, level->entries.items[index]);
    staging.err = err;
    if (!source || !path)
        return sr_fail_memory(err);
    if (fstatat(AT_FDCWD, source, &status, level->depth ? AT_SYMLINK_NOFOLLOW : 0) < 0)
        return fail(&staging, source);
    if (S_ISDIR(status.st_mode) && sr_path_is_too_deep(path))
        return sr_fail(err, "cannot stage in \"%s\": a directory in it is " SR_TOO_DEEP,
                       level->source);
    if (S_ISDIR(status.st_mode))
        return begin_directory(level, index, source, &status, path) < 0 ? fail(&staging, source)
                                                                        : 0;
    if (!S_ISLNK(status.st_mode) && !S_ISREG(status.st_mode))
        return level->depth ? 0 : sr_fail(err, "cannot stage in \"%s\": it is not a file", source);
    if (S_ISREG(status.st_mode))
        return sr_staging_copy_file(&staging, source, path);
    if (copy_link(&staging, source, path) < 0)
        return fail(&staging, source);
    return sr_staging_finish(&staging, source, &status, path);
}

static int list_below(const struct level *level, struct sr_strv *below)
{
    for (size_t i = 0; i < level->entries.count; i++) {
        if (!level->directories[i])
            continue;
        sr_strv_foreach (name, &level->directories[i]->names) {
            SR_FREE char *entry = sr_path_join(level->entries.items[i], name);
            if (!entry || sr_strv_add(below, entry) < 0)
                return -1;
        }
        sr_strv_clear(&level->directories[i]->names);
    }
    return 0;
}

static int finish_directories(const struct level *level)
{
    for (size_t i = 0; i < level->entries.count; i++, sr_progress()) {
        if (!level->directories[i])
            continue;
        SR_FREE char *source = sr_path_join(level->source, level->entries.items[i]);
        SR_FREE char *path = sr_path_join(level->path, level->entries.items[i]);
        if (!source || !path)
            return sr_fail_memory(level->staging->err);
        if (!sr_equal(path, ".") &&
            sr_staging_finish(level->staging, source, &level->directories[i]->status, path) < 0)
            return -1;
    }
    return 0;
}

static int copy_from_level(struct level *level)
{
    struct sr_error *err = level->staging->err;
    SR_CLEANUP(level_clear)
    struct level below = {level->staging, level->source, level->path, .depth = level->depth + 1};
    if (level->entries.count == 0)
        return 0;
    if (!(level->directories = calloc(level->entries.count, sizeof(void *))))
        return sr_fail_memory(err);
    if (sr_copy_threads_run(level->entries.count, SR_MAX_COPY_THREADS, copy_entry, level, err) < 0)
        return -1;
    if (list_below(level, &below.entries) < 0)
        return sr_fail_memory(err);
    return copy_from_level(&below) < 0 ? -1 : finish_directories(level);
}

static int copy_by_mount(const struct sr_staging *staging, const char *source, const char *path)
{
    SR_CLEANUP(level_clear) struct level top = {staging, source, path, .depth = 0};
    return sr_strv_add(&top.entries, ".") < 0 ? sr_fail_memory(staging->err)
                                              : copy_from_level(&top);
}

static int copy_tree(const struct sr_staging *staging, const char *source, const char *path)
{
    const struct sr_stage_in_plan *plan = staging->plan;
    struct stat status;
    if (plan->fetch_directory && stat(source, &status) == 0 && S_ISDIR(status.st_mode) &&
        plan->fetch_directory(plan->context, staging, source, path))
        return 0;
    return copy_by_mount(staging, source, path);
}

/* Makes the directories above the path on the way down, and finishes them on the way back. */
static int copy_with_parents(const struct sr_staging *staging, const char *home, const char *path,
                             const char *rest)
{
    const char *slash = strchr(rest, '/');
    SR_FREE char *directory = strndup(path, slash ? (size_t)(slash - path) : strlen(path));
    SR_FREE char *source = directory ? sr_path_join(home, directory) : NULL;
    struct stat status;
    if (!source)
        return sr_fail_memory(staging->err);
    if (!slash)
        return copy_tree(staging, source, path);
    if (stat(source, &status) < 0 || sr_staging_make_directory(staging, directory) < 0)
        return fail(staging, source);
    if (copy_with_parents(staging, home, path, slash + 1) < 0)
        return -1;
    return sr_staging_finish(staging, source, &status, directory);
}

/* What lies in the working directory keeps its place there. The rest goes to the top of scratch. */
static int stage_path(const struct sr_stage_in_plan *plan, const struct sr_staging *scratch,
                      const struct sr_staging *overlay, const char *given, bool takes_outsiders)
{
    SR_AS_USER;
    SR_FREE char *source = *given == '/' ? strdup(given) : sr_path_join(plan->destination, given);
    SR_FREE char *real = source ? realpath(source, NULL) : NULL;
    if (!real)
        return fail(scratch, given);
    SR_FREE char *tidy = sr_path_tidy(source);
    const char *inside = sr_path_below(plan->upper || !tidy ? real : tidy, plan->destination);
    if (takes_outsiders != !inside)
        return 0;
    if (inside)
        return copy_with_parents(plan->upper ? overlay : scratch, plan->destination, inside,
                                 inside);
    const char *name = sr_path_name(tidy ? tidy : real);
    if (!*name || faccessat(scratch->tree, name, F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0)
        return sr_fail(scratch->err, "cannot stage in \"%s\": its name is taken by another input",
                       given);
    return copy_tree(scratch, real, name);
}

int sr_stage_in(const struct sr_stage_in_plan *plan, struct sr_error *err)
{
    if (plan->paths->count == 0)
        return 0;
    SR_LEDGER struct sr_ledger *ledger =
        sr_ledger_open(plan->state_dir, SR_FILES_LEDGER, true, err);
    if (!ledger)
        return -1;
    SR_CLOSE int scratch_tree = open(plan->scratch, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SR_CLOSE int upper_tree =
        plan->upper ? open(plan->upper, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    const struct sr_staging scratch = {scratch_tree, false,
                                       plan->sends_scratch_home ? ledger : NULL, err, plan};
    const struct sr_staging overlay = {upper_tree, true, ledger, err, plan};
    /* Outsiders come last, so that they can see whether their names are free. */
    for (int takes_outsiders = 0; takes_outsiders <= 1; takes_outsiders++)
        sr_strv_foreach (path, plan->paths)
            if (stage_path(plan, &scratch, &overlay, path, takes_outsiders) < 0)
                return -1;
    return 0;
}
