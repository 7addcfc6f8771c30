/* Lists the state directories of running and held runs. */
#include "node/run/list.h"

#include <fcntl.h>
#include <string.h>

#include "node/fs/path.h"
#include "node/run/run.h"

void sr_list_runs(const char *directory, struct sr_strv *paths)
{
    SR_STRV struct sr_strv names = {0};
    SR_CLOSE int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    sr_list_names(fd, &names);
    sr_strv_foreach (name, &names)
        if (!strstr(name, ".lock"))
            sr_strv_take(paths, sr_path_join(directory, name));
}

bool sr_has_held_runs(void)
{
    SR_STRV struct sr_strv paths = {0};
    sr_list_runs(SR_HELD_DIR, &paths);
    return paths.count > 0;
}

bool sr_has_runs(void)
{
    SR_STRV struct sr_strv paths = {0};
    sr_list_runs(SR_RUNS_DIR, &paths);
    return paths.count > 0 || sr_has_held_runs();
}
