/* The sregion-login process. It starts an ssh master connection to stream_host, which a delivery
 * can share, and closes it after a minute. */
#include "node/route/login.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/util/clock.h"
#include "lib/util/detach.h"
#include "node/route/route.h"

enum {
    DELAY_MS = 100, /* where home is near, the job has started by then, or even ended */
    HANDSHAKE_MS = 5000,
    HANDSHAKE_LOOK_MS = 20,
    OFFER_MS = 60000,
    LOOK_MS = 250,
};

static bool has_run_ended(const struct sr_run *run)
{
    return access(run->data_dir, F_OK) < 0;
}

static bool is_running(const struct sr_link *link)
{
    siginfo_t end = {0};
    return waitid(P_PID, link->child, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && !end.si_pid;
}

/* Returns whether both the run and the command have lasted until then. */
static bool outlasts(const struct sr_run *run, const struct sr_link *link, int64_t until)
{
    for (; sr_now_ms() < until; sr_sleep_ms(LOOK_MS))
        if (has_run_ended(run) || !is_running(link))
            return false;
    return true;
}

/* The lock has a pass wait for this login, and not begin a second. The end of the run is no reason
 * to stop: sshd holds a login that is broken off against its host. */
static int log_in(struct sr_link *offer, struct sr_route *route)
{
    SR_CLOSE int directory = open(route->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(directory, LOCK_EX | LOCK_NB);
    route->exec = sr_route_offer_login;
    if (sr_link_start(offer, route) < 0)
        return -1;
    for (int64_t until = sr_now_ms() + HANDSHAKE_MS;
         sr_now_ms() < until && is_running(offer) &&
         faccessat(directory, SR_LOGIN_SOCKET, F_OK, AT_SYMLINK_NOFOLLOW) < 0;)
        sr_sleep_ms(HANDSHAKE_LOOK_MS);
    return 0;
}

static void keep_login(const struct sr_run *run, struct sr_route *route)
{
    SR_LINK struct sr_link offer = SR_NO_LINK, withdrawal = SR_NO_LINK;
    if (log_in(&offer, route) < 0 || !outlasts(run, &offer, sr_now_ms() + OFFER_MS))
        return;
    route->exec = sr_route_withdraw_login;
    sr_link_start(&withdrawal, route);
    outlasts(run, &offer, INT64_MAX);
}

void sr_log_in_ahead(const struct sr_config *config, const struct sr_run *run)
{
    struct sr_route route = sr_route_choose(config, run);
    if (!route.exec || !config->node.stream_host || !sr_detach(0))
        return;
    prctl(PR_SET_NAME, "sregion-login");
    sr_sleep_ms(DELAY_MS);
    if (!has_run_ended(run))
        keep_login(run, &route);
    _exit(EXIT_SUCCESS);
}
