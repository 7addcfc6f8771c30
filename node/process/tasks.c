/* Builds the process tree from /proc, to find and kill the descendants of a slurmstepd. */
#include "node/process/tasks.h"

#include <fcntl.h>
#include <signal.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/path.h"

enum { STAT_LIMIT = 4096 };

struct process {
    pid_t id;
    pid_t parent; /* 0 for one that is to be left alone */
};

/* The line is "ID (NAME) STATE PARENT ...", and NAME may hold anything. */
static pid_t parent_of(pid_t id, bool skips_ours)
{
    struct sr_error ignored;
    SR_FREE char *path = sr_format("/proc/%d/stat", id);
    SR_FREE char *line = path ? sr_file_read(path, STAT_LIMIT, NULL, &ignored) : NULL;
    const char *name = line ? strchr(line, '(') : NULL;
    const char *rest = name ? strrchr(name, ')') : NULL;
    if (!rest || strlen(rest) < strlen(") S ") ||
        (skips_ours && sr_after_prefix(name, "(sregion-")))
        return 0;
    return (pid_t)strtol(rest + strlen(") S "), NULL, 10);
}

bool sr_descends_from(pid_t id, pid_t ancestor)
{
    while (id > 1 && id != ancestor)
        id = parent_of(id, false);
    return id == ancestor;
}

/* Moves the descendants to the front, each after its parent, and returns their number. */
static size_t gather(struct process *all, size_t count, pid_t top)
{
    size_t found = 0;
    for (size_t next = 0; next <= found; next++) {
        pid_t parent = next ? all[next - 1].id : top;
        for (size_t i = found; i < count; i++) {
            struct process process = all[i];
            if (process.parent == parent) {
                all[i] = all[found];
                all[found++] = process;
            }
        }
    }
    return found;
}

void sr_kill_tasks(pid_t stepd)
{
    SR_STRV struct sr_strv names = {0};
    SR_CLOSE int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (stepd <= 1 || proc < 0 || sr_list_names(proc, &names) < 0)
        return;
    SR_FREE struct process *all = calloc(names.count + 1, sizeof(*all));
    size_t count = 0;
    if (!all)
        return;
    sr_strv_foreach (name, &names) {
        pid_t id = (pid_t)strtol(name, NULL, 10);
        if (id > 1)
            all[count++] = (struct process){id, parent_of(id, true)};
    }
    count = gather(all, count, stepd);
    /* Or a script would go on to its next line when its command dies. */
    for (size_t i = 0; i < count; i++)
        kill(all[i].id, SIGSTOP);
    /* The tasks go last, since their end brings the caller's. */
    while (count)
        kill(all[--count].id, SIGKILL);
}
