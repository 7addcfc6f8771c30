/* sregion-homefs: the file system of the cached mode, which docs/dev/cached.md explains. Root
 * starts it with the descriptors of status.h, and it takes the user's identity before it does
 * anything. */
#include <malloc.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/text.h"
#include "lib/util/usage.h"
#include "node/homefs/broken_run.h"
#include "node/homefs/control.h"
#include "node/homefs/lanes.h"
#include "node/homefs/locks.h"
#include "node/homefs/recover.h"
#include "node/homefs/senders.h"
#include "node/homefs/stream.h"
#include "node/homefs/trees.h"
#include "node/homefs/warden.h"

enum {
    COMMAND = 1,
    HOME,
    WORK_DIR,
    UID,
    GID,
    JOB,
    NODE,
    RESERVE,
    NODES,
    FRESH,
    SOFTWARE_LIMIT,
    SOFTWARE_PATHS
};
enum { MOST_DESCRIPTORS = 1 << 20, MOST_BACKGROUND = 1024 };

static const char usage[] =
    "Usage: sregion-homefs serve|recover HOME WORK_DIR UID GID JOB NODE RESERVE NODES\n"
    "                      FRESH SOFTWARE_LIMIT [SOFTWARE_PATH...]\n"
    "                      [-- [NAME SOURCE PATH]...]\n"
    "       sregion-homefs warden\n"
    "Shows a job its home, with new files on local disk. sregion-step runs this.\n";

/* The user can signal the daemon, but neither trace it nor reach its descriptors. */
static int become_user(void)
{
    struct rlimit limit = {MOST_DESCRIPTORS, MOST_DESCRIPTORS};
    sigset_t all;
    /* slurmstepd's shield against the OOM killer is not for a program that may grow. */
    SR_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    sr_write_all(score, "0", 1);
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (setresgid(sr_home.gid, sr_home.gid, sr_home.gid) < 0 ||
        setresuid(sr_home.uid, sr_home.uid, sr_home.uid) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    return 0;
}

/* Reads come one after the other, so that home's client sees that they do and reads ahead. */
static void agree_with_kernel(void *unused, struct fuse_conn_info *connection)
{
    const unsigned wanted = FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_DONT_MASK | FUSE_CAP_POSIX_LOCKS |
                            FUSE_CAP_FLOCK_LOCKS | FUSE_CAP_AUTO_INVAL_DATA |
                            FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_HANDLE_KILLPRIV;
    (void)unused;
    connection->want = wanted & connection->capable;
    connection->max_write = SR_MAX_WRITE;
    connection->max_background = connection->congestion_threshold = MOST_BACKGROUND;
}

static int serve(void)
{
    struct fuse_lowlevel_ops table = {.init = agree_with_kernel};
    sr_add_name_operations(&table);
    sr_add_attribute_operations(&table);
    sr_add_open_operations(&table);
    sr_add_data_operations(&table);
    sr_add_listing_operations(&table);
    sr_add_lock_operations(&table);
    if (sr_home.is_coherent && !*sr_status->why_through)
        strcpy(sr_status->why_through, "home is not on NFS"); // NOLINT: it fits
    sr_home.may_cache = !*sr_status->why_through;
    pthread_mutex_lock(&sr_homefs_lock);
    sr_senders_start();
    pthread_mutex_unlock(&sr_homefs_lock);
    sr_software_start();
    int result = sr_control_start() ?: sr_serve(&table);
    if (result < 0)
        return result;
    /* The backlog goes on, and root ends the daemon when it has heard how that went. */
    for (;; sr_sleep_ms(1000))
        sr_status->responsive_ms = sr_now_ms();
}

static int recover(void)
{
    sr_stream_await_lease();
    /* First too, or files would still have their second names when a later flag shows. */
    sr_lanes_remove_left();
    int result = sr_recover();
    if (result == 0) {
        sr_run_journal_remove();
        sr_lanes_remove_left();
    }
    return result;
}

/* The job may have removed its directory. */
static int examine_work_dir(void)
{
    SR_FREE char *path = strdup(sr_home.work_dir);
    int result = path ? sr_home_examine(path) : -ENOMEM;
    for (char *slash; result == -ENOENT && (slash = strrchr(path + 1, '/'));) {
        *slash = '\0';
        result = sr_home_examine(path);
    }
    return result;
}

/* Ends the software paths, and returns what follows them. */
static char **cut_off_trees(char **words)
{
    while (*words && !sr_equal(*words, "--"))
        words++;
    if (*words)
        *words++ = NULL;
    return words;
}

int main(int argc, char **argv)
{
    if (sr_usage_answered(argv, usage))
        return EXIT_SUCCESS;
    if (argc > COMMAND && sr_equal(argv[COMMAND], SR_WARDEN_COMMAND))
        argv = sr_warden_serve(argv, &argc);
    if (argc < SOFTWARE_PATHS) {
        fputs(usage, stderr);
        return EXIT_FAILURE;
    }
    /* The threads mostly wait, and an arena for each would cost a short job more than they do. */
    mallopt(M_ARENA_MAX, 1);
    sr_home = (struct sr_home){.path = argv[HOME],
                               .work_dir = argv[WORK_DIR],
                               .job = argv[JOB],
                               .node = argv[NODE],
                               .uid = strtoul(argv[UID], NULL, 10),
                               .gid = strtoul(argv[GID], NULL, 10),
                               .reserve = strtoll(argv[RESERVE], NULL, 10),
                               .software_limit = strtoll(argv[SOFTWARE_LIMIT], NULL, 10),
                               .software_paths = argv + SOFTWARE_PATHS,
                               .starts_fresh = sr_equal(argv[FRESH], "1"),
                               .spans_nodes = strtol(argv[NODES], NULL, 10) > 1};
    /* The lock waits for a daemon that was killed, and is still closing its files at home. */
    int result = become_user() ?: sr_checked(flock(SR_TABLE_FD, LOCK_EX)) ?: sr_spool_open();
    if (result < 0) {
        sr_homefs_notice("cannot start sregion-homefs: %s", strerror(-result));
        return EXIT_FAILURE;
    }
    *sr_status->trouble = '\0';
    sr_trees_start(cut_off_trees(argv + SOFTWARE_PATHS));
    result = examine_work_dir();
    if (result == 0)
        result = sr_equal(argv[COMMAND], "serve") ? serve() : recover();
    SR_LOCKED;
    if (result < 0 && !*sr_status->trouble)
        snprintf(sr_status->trouble, sizeof(sr_status->trouble), "cannot use \"%s\": %s",
                 sr_home.path, strerror(-result));
    /* Other threads are still running. */
    _exit(result < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
