/* Reads a process's pending signals and open descriptors from /proc. */
#include "node/homefs/processes.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/xattr.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/homefs/home.h"

enum { FILE_LIMIT = 1 << 20, PF_EXITING = 4, FIELDS_BEFORE_FLAGS = 6 };

static char *read_about(pid_t id, const char *name)
{
    struct sr_error ignored;
    SR_FREE char *path = sr_format("/proc/%d/%s", id, name);
    return path ? sr_file_read(path, FILE_LIMIT, NULL, &ignored) : NULL;
}

/* The first line has the process's name, with any newline in it escaped. */
static uint64_t field_of(const char *status, const char *label, int base)
{
    const char *line = status ? strstr(status, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

static bool is_exiting(pid_t thread)
{
    SR_FREE char *line = read_about(thread, "stat");
    const char *field = line ? strrchr(line, ')') : NULL;
    for (int i = 0; field && i <= FIELDS_BEFORE_FLAGS; i++)
        field = strchr(field + 1, ' ');
    return field && strtoul(field, NULL, 10) & PF_EXITING;
}

/* Any fatal signal shows as SIGKILL in each thread, until the thread has begun to exit. */
bool sr_is_being_killed(pid_t thread)
{
    SR_FREE char *status = read_about(thread, "status");
    uint64_t shared = field_of(status, "\nShdPnd:", 16), own = field_of(status, "\nSigPnd:", 16);
    uint64_t blocked = field_of(status, "\nSigBlk:", 16),
             caught = field_of(status, "\nSigCgt:", 16);
    return (own | shared) & UINT64_C(1) << (SIGKILL - 1) ||
           (shared & ~blocked & ~caught && is_exiting(thread));
}

/* io_uring can make sockets that no descriptor shows. */
static bool may_leave_node(const char *path)
{
    char target[32] = "", protocol[32] = "";
    if (readlink(path, target, sizeof(target) - 1) < 0)
        return errno != ENOENT;
    if (!sr_after_prefix(target, "socket:"))
        return sr_equal(target, "anon_inode:[io_uring]");
    if (getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1) < 0)
        return errno != ENOENT;
    return !sr_after_prefix(protocol, "UNIX") && !sr_equal(protocol, "NETLINK");
}

static bool may_have_socket(pid_t id)
{
    SR_STRV struct sr_strv names = {0};
    SR_FREE char *status = read_about(id, "status");
    if (!status || field_of(status, "\nUid:", 10) != sr_home.uid ||
        !field_of(status, "\nSeccomp:", 10) || sr_after_prefix(status, "Name:\tsregion-homefs\n"))
        return false;
    /* The descriptors of a process whose first thread has ended are not listed. */
    if (strstr(status, "\nState:\tZ"))
        return field_of(status, "\nThreads:", 10) > 1;
    SR_FREE char *path = sr_format("/proc/%d/fd", id);
    SR_CLOSE int directory = path ? open(path, O_PATH | O_DIRECTORY) : -1;
    if (directory < 0 || sr_list_names(directory, &names) < 0)
        return errno != ENOENT && errno != ESRCH;
    sr_strv_foreach (name, &names) {
        SR_FREE char *link = sr_path_join(path, name);
        if (!link || may_leave_node(link))
            return true;
    }
    return false;
}

bool sr_user_may_have_socket(void)
{
    SR_STRV struct sr_strv names = {0};
    SR_CLOSE int proc = open("/proc", O_PATH | O_DIRECTORY);
    if (proc < 0 || sr_list_names(proc, &names) < 0)
        return true;
    sr_strv_foreach (name, &names) {
        pid_t id = (pid_t)strtol(name, NULL, 10);
        if (id > 0 && may_have_socket(id))
            return true;
    }
    return false;
}
