/* A node has a few turns for all its users, and a user a few for each host, on all nodes together.
 *
 * A user's turn is a directory at home. mkdir takes one round trip, and is exclusive on every file
 * system, while locks are not. Its name has the number of the current period in it. So the turn of
 * a node that has died runs out by itself, and nobody has to break it. When a period ends, twice
 * as many logins can be under way for a moment, which is still fewer than ten. */
#include "node/route/turns.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>

#include "lib/util/clock.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/process/slots.h"

#define TURN_PREFIX "turn."

enum { NODE_TURNS = 4, USER_TURNS = 4, PERIOD_SECONDS = 2 * SR_LOGIN_MS / 1000 };
enum { WAIT_MS = 3000, NODE_LOOK_MS = 100, HOME_LOOK_MS = 400, BROKEN_OFF_MS = 1000 };

int sr_turn_take_of_node(struct sr_turn *turn, struct sr_error *err)
{
    turn->deadline = sr_now_ms() + WAIT_MS;
    while ((turn->of_node = sr_slot_take("sregion-connect", NODE_TURNS)) < 0) {
        if (sr_now_ms() >= turn->deadline)
            return sr_fail(err, "too many jobs on this node were logging in at once");
        sr_sleep_ms(NODE_LOOK_MS);
    }
    return 0;
}

static int64_t current_period(void)
{
    return time(NULL) / PERIOD_SECONDS;
}

static void remove_old_turns(const char *path)
{
    SR_STRV struct sr_strv names = {0};
    SR_CLOSE int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || sr_list_names(directory, &names) < 0)
        return;
    sr_strv_foreach (name, &names) {
        const char *period = sr_after_prefix(name, TURN_PREFIX);
        if (period && strtoll(period, NULL, 10) < current_period() - 1)
            unlinkat(directory, name, AT_REMOVEDIR);
    }
}

/* It has its own session, so that it outlives a kill of the login's process group. */
static _Noreturn void keep_turn(int watched, const char *directory, const char *path)
{
    char done;
    setsid();
    dup2(watched, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    /* Or very short jobs could begin logins as fast as they break them off. */
    if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &done, 1)) != 1)
        sr_sleep_ms(BROKEN_OFF_MS);
    rmdir(path);
    remove_old_turns(directory);
    _exit(EXIT_SUCCESS);
}

static int start_keeper(struct sr_turn *turn, const char *directory, const char *path,
                        struct sr_error *err)
{
    int ends[2] = {-1, -1};
    pid_t keeper = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (keeper == 0)
        keep_turn(ends[0], directory, path);
    if (keeper < 0) {
        sr_error_set(err, "cannot start a process: %m");
        rmdir(path);
    }
    sr_closep(&ends[0]);
    turn->of_user = ends[1];
    return keeper < 0 ? -1 : 0;
}

int sr_turn_make_directory(const char *home, struct sr_error *err)
{
    SR_FREE char *directory = sr_path_join(home, SR_STREAM_DIR);
    if (!directory || (mkdir(directory, 0700) < 0 && errno != EEXIST))
        return sr_fail(err, "cannot make ~/" SR_STREAM_DIR ": %m");
    return 0;
}

/* A thousand jobs may be asking the file server, so each goes round the turns slowly. */
int sr_turn_take_of_user(struct sr_turn *turn, const char *home, const char *host,
                         struct sr_error *err)
{
    SR_FREE char *directory = sr_path_join(home, SR_STREAM_DIR);
    int64_t first = getpid() + sr_now_ms();
    for (int64_t tries = 0; tries < USER_TURNS || sr_now_ms() < turn->deadline; tries++) {
        if (tries >= USER_TURNS)
            sr_sleep_ms(HOME_LOOK_MS / 2 + first % HOME_LOOK_MS / 2);
        SR_FREE char *path =
            directory ? sr_format("%s/" TURN_PREFIX "%" PRId64 ".%" PRId64 ".%s", directory,
                                  current_period(), (first + tries) % USER_TURNS, host)
                      : NULL;
        if (!path)
            return sr_fail_memory(err);
        if (mkdir(path, 0700) == 0)
            return start_keeper(turn, directory, path, err);
        if (errno != EEXIST) {
            turn->lacks_directory = errno == ENOENT;
            return sr_fail(err, "cannot write in ~/" SR_STREAM_DIR ": %m");
        }
    }
    return sr_fail(err, "too many of the user's jobs were logging in to %s at once", host);
}

void sr_turn_give_back(struct sr_turn *turn)
{
    if (turn->of_user >= 0)
        TEMP_FAILURE_RETRY(write(turn->of_user, "", 1));
    sr_closep(&turn->of_user);
    sr_closep(&turn->of_node);
}
