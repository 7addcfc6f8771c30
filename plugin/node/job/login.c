#include "plugin/node/job/login.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/util/clock.h"
#include "lib/util/detach.h"
#include "plugin/node/job/cgroups.h"
#include "plugin/node/job/route.h"

enum {
    DELAY_MS = 100, /* where home is near, the job has started by then, or even ended */
    /* sshd holds a login that is broken off against its host. */
    HANDSHAKE_MS = 2000,
    OFFER_MS = 60000,
    LOOK_MS = 250,
};

static bool has_run_ended(const struct sr_run *run)
{
    return access(run->data_dir, F_OK) < 0;
}

/* Returns whether both the run and the command have lasted until then. */
static bool outlasts(const struct sr_run *run, const struct sr_link *link, int64_t until)
{
    for (siginfo_t end = {0}; sr_now_ms() < until; sr_sleep_ms(LOOK_MS))
        if (has_run_ended(run) ||
            waitid(P_PID, link->child, &end, WEXITED | WNOHANG | WNOWAIT) < 0 || end.si_pid)
            return false;
    return true;
}

static void keep_login(const struct sr_run *run, struct sr_route *route)
{
    SR_LINK struct sr_link offer = SR_NO_LINK, withdrawal = SR_NO_LINK;
    route->exec = sr_route_offer_login;
    if (sr_link_start(&offer, route) < 0)
        return;
    sr_sleep_ms(HANDSHAKE_MS);
    if (!outlasts(run, &offer, sr_now_ms() + OFFER_MS))
        return;
    route->exec = sr_route_withdraw_login;
    sr_link_start(&withdrawal, route);
    outlasts(run, &offer, INT64_MAX);
}

/* The login is for the time after the step's tasks, so Slurm must not take it for one of them. */
static bool leave_step(void)
{
    struct sr_error ignored;
    prctl(PR_SET_NAME, "sregion-login");
    sr_sleep_ms(DELAY_MS);
    return sr_leave_cgroups(&ignored) == 0;
}

void sr_log_in_ahead(const struct sr_config *config, const struct sr_run *run)
{
    struct sr_route route = sr_route_choose(config, run);
    if (!route.exec || !sr_detach(0))
        return;
    if (leave_step() && !has_run_ended(run))
        keep_login(run, &route);
    _exit(EXIT_SUCCESS);
}
