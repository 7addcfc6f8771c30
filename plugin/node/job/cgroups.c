#include "plugin/node/job/cgroups.h"

#include <fcntl.h>
#include <mntent.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "plugin/node/stage/path.h"

SR_DEFINE_CLEANUP(table_closep, FILE *, endmntent)

int sr_leave_cgroups(struct sr_error *err)
{
    SR_CLEANUP(table_closep) FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        return sr_fail(err, "cannot list the mounts: %m");
    for (const struct mntent *entry; (entry = getmntent(table));) {
        if (!sr_after_prefix(entry->mnt_type, "cgroup") || hasmntopt(entry, MNTOPT_RO))
            continue;
        SR_FREE char *path = sr_path_join(entry->mnt_dir, "cgroup.procs");
        SR_CLOSE int fd = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
        if (fd < 0 || sr_write_all(fd, "0", 1) < 0)
            return sr_fail(err, "cannot leave the step's cgroup in \"%s\": %m", entry->mnt_dir);
    }
    return 0;
}
