/* Moves this process to other cgroups, under cgroup v1 and v2. */
#include "lib/util/cgroups.h"

#include <fcntl.h>
#include <mntent.h>
#include <sys/stat.h>

#include "lib/util/cleanup.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

SR_DEFINE_CLEANUP(table_closep, FILE *, endmntent)

/* In version 2 each process at the top would get as much of a busy CPU as all jobs together. */
static int move_within(const struct mntent *hierarchy)
{
    bool is_version_2 = sr_equal(hierarchy->mnt_type, "cgroup2");
    SR_FREE char *cgroup = sr_format("%s%s", hierarchy->mnt_dir, is_version_2 ? "/sregion" : "");
    SR_FREE char *path = cgroup ? sr_format("%s/cgroup.procs", cgroup) : NULL;
    if (!path || (is_version_2 && mkdir(cgroup, 0755) < 0 && errno != EEXIST))
        return -1;
    SR_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : sr_write_all(fd, "0", 1);
}

int sr_leave_cgroups(struct sr_error *err)
{
    static bool has_left; /* a move can take the kernel tens of milliseconds */
    if (has_left)
        return 0;
    SR_CLEANUP(table_closep) FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return sr_fail(err, "cannot list the mounts: %m");
    int result = 0;
    for (const struct mntent *entry; (entry = getmntent(table));)
        if (sr_after_prefix(entry->mnt_type, "cgroup") && !hasmntopt(entry, MNTOPT_RO) &&
            move_within(entry) < 0)
            result = sr_fail(err, "cannot leave the step's cgroup in \"%s\": %m", entry->mnt_dir);
    has_left = result == 0;
    return result;
}
