/* Packs a held run's directory into a tar file on the OS disk, and unpacks it after the VM has
 * started with empty scratch disks. */
#include "node/hold/archive.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/util/file.h"
#include "lib/util/log.h"
#include "lib/util/spawn.h"
#include "lib/util/text.h"
#include "lib/util/units.h"
#include "node/fs/mount.h"
#include "node/fs/path.h"
#include "node/run/scratch_disk.h"
#include "node/software/caches.h"
#include "node/stage/identity.h"
#include "node/workdir/mode.h"

#define ARCHIVE "output.tar"
#define ARCHIVED_FLAG "archived"

/* A tar file can hold an overlay's whiteouts and attributes on any file system. */
#define TAR "tar", "--numeric-owner", "--acls", "--xattrs", "--xattrs-include=*"

/* The parts of a run's directory that never go home. A log in one of them has another link. */
#define EXCLUDE(part) ("--exclude=./" part "/*")
#define EXCLUSIONS(run)                                                                       \
    EXCLUDE(SR_TMP_DIR), EXCLUDE(SR_LOGIN_DIR), EXCLUDE(SR_MOUNTS_DIR), EXCLUDE("slash-tmp"), \
        EXCLUDE("var-tmp"),                                                                   \
        sr_mode_of(run)->is_scratch ? EXCLUDE(SR_LAYERS_DIR) : EXCLUDE(SR_WORK_DIR)

static int run_command(const char *const *argv, char **output, struct sr_error *err)
{
    return sr_command_run(&(struct sr_command){.argv = argv}, output, err);
}

static bool is_on_os_disk(const char *path)
{
    struct stat status, os_disk;
    return stat(path, &status) == 0 && stat("/", &os_disk) == 0 && status.st_dev == os_disk.st_dev;
}

static int sync_disk_of(const char *directory, struct sr_error *err)
{
    SR_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || syncfs(fd) < 0 ? sr_fail(err, "cannot sync \"%s\": %m", directory) : 0;
}

bool sr_is_archived(const struct sr_run *run)
{
    return sr_run_has_flag(run, ARCHIVED_FLAG);
}

/* Other jobs' records are on the OS disk too, so the copy must not fill it. */
static int check_room(const struct sr_config *config, const struct sr_run *run,
                      struct sr_error *err)
{
    SR_FREE char *output = NULL;
    const char *argv[] = {"env",   "--chdir",       run->data_dir, "du",
                          "-sxB1", EXCLUSIONS(run), ".",           NULL};
    if (run_command(argv, &output, err) < 0)
        return -1;
    int64_t needed = strtoll(output, NULL, 10) + config->node.scratch_reserve;
    int64_t left = sr_free_bytes(run->state_dir);
    if (needed <= left)
        return 0;
    return sr_fail(err, "it needs %" PRId64 "M, and %" PRId64 "M is free; see os_disk_size",
                   needed / SR_MIB, left / SR_MIB);
}

static int pin_identities(const struct sr_run *run, struct sr_error *err)
{
    if (!sr_run_has_tree(run))
        return 0;
    SR_FREE char *tree = sr_run_tree(run);
    return tree ? sr_identity_pin_all(tree, err) : sr_fail_memory(err);
}

/* The comparison finds what tar could write and not read back, such as a path that is too long. */
static int write_archive(const struct sr_config *config, const struct sr_run *run,
                         struct sr_error *err)
{
    SR_FREE char *path = sr_path_join(run->state_dir, ARCHIVE);
    if (!path)
        return sr_fail_memory(err);
    unlink(path);
    const char *create[] = {TAR,  "--create",    "--format=posix", "--sparse", "--one-file-system",
                            "-C", run->data_dir, EXCLUSIONS(run),  "-f",       path,
                            ".",  NULL};
    const char *compare[] = {TAR, "--compare", "-C", run->data_dir, "-f", path, NULL};
    if (check_room(config, run, err) == 0 && pin_identities(run, err) == 0 &&
        run_command(create, NULL, err) == 0 && run_command(compare, NULL, err) == 0)
        return 0;
    unlink(path);
    return -1;
}

int sr_archive_create(const struct sr_config *config, const struct sr_run *run,
                      struct sr_error *err)
{
    if ((!is_on_os_disk(run->data_dir) && write_archive(config, run, err) < 0) ||
        sync_disk_of(run->state_dir, err) < 0)
        return sr_fail_within(err, "the OS disk cannot take the output");
    sr_run_raise_flag(run, ARCHIVED_FLAG);
    return sync_disk_of(run->state_dir, err);
}

/* The tree gets its name only when it is whole, or a missing file would count as deleted. */
static int extract_in(const char *base, const char *archive, struct sr_run *run,
                      struct sr_error *err)
{
    SR_FREE char *draft = sr_format("%s/%s.restoring", base, run->label);
    SR_FREE char *top = draft ? sr_path_join(draft, "top") : NULL;
    SR_FREE char *data_dir = sr_path_join(base, run->label);
    if (!top || !data_dir)
        return sr_fail_memory(err);
    const char *extract[] = {TAR, "--extract", "-C", top, "-f", archive, NULL};
    if (sr_remove_tree(draft, err) < 0)
        return -1;
    int result = sr_make_directories(top, 0700, err) < 0 || run_command(extract, NULL, err) < 0 ||
                         sync_disk_of(base, err) < 0 || sr_remove_tree(data_dir, err) < 0
                     ? -1
                     : 0;
    if (result == 0 && rename(top, data_dir) < 0)
        result = sr_fail(err, "cannot make \"%s\": %m", data_dir);
    sr_remove_tree(draft, &(struct sr_error){0});
    if (result < 0)
        return -1;
    free(run->data_dir);
    run->data_dir = SR_TAKE(data_dir);
    return sr_run_save(run, err);
}

/* On any scratch disk, since local NVMe disks come back without a file system. */
static int restore(const struct sr_config *config, const char *archive, off_t size,
                   struct sr_run *run, struct sr_error *err)
{
    SR_STRV struct sr_strv bases = {0};
    if (sr_scratch_disks_list(config, &bases, err) < 0)
        return -1;
    sr_error_set(err, "no scratch disk has %" PRId64 "M free", (int64_t)(size / SR_MIB));
    sr_strv_foreach (base, &bases) {
        sr_software_caches_make_room(base, size + config->node.scratch_reserve);
        if (sr_free_bytes(base) > size && extract_in(base, archive, run, err) == 0) {
            sr_log(LOG_INFO, "job %s: its output is restored in %s", run->label, run->data_dir);
            return 0;
        }
    }
    return sr_fail_within(err, "cannot restore \"%s\"", archive);
}

/* A temporary disk may be mounted long after the boot, so its absence proves nothing. The second
 * look is for one that has been mounted since the first. */
static enum sr_data_state judge_absence(const struct sr_run *run, struct sr_error *err)
{
    SR_FREE char *base = sr_path_parent(run->data_dir);
    SR_FREE char *root = base ? sr_path_parent(base) : NULL;
    bool has_disk = root && (sr_is_mount_point(root) || is_on_os_disk(base));
    if (has_disk && access(run->data_dir, F_OK) < 0 && errno == ENOENT)
        return SR_DATA_LOST;
    sr_error_set(err, "its scratch disk is not mounted on \"%s\"", root ?: run->data_dir);
    return SR_DATA_AWAITED;
}

enum sr_data_state sr_find_run_data(const struct sr_config *config, struct sr_run *run,
                                    struct sr_error *err)
{
    struct stat status;
    if (access(run->data_dir, F_OK) == 0)
        return SR_DATA_PRESENT;
    SR_FREE char *archive = sr_path_join(run->state_dir, ARCHIVE);
    if (!archive) {
        sr_error_set(err, "out of memory");
        return SR_DATA_AWAITED;
    }
    if (!sr_is_archived(run) || stat(archive, &status) < 0)
        return judge_absence(run, err);
    return restore(config, archive, status.st_size, run, err) < 0 ? SR_DATA_AWAITED
                                                                  : SR_DATA_PRESENT;
}
