#include "lib/power/together.h"

#include <inttypes.h>

#include "lib/power/handover.h"
#include "lib/util/clock.h"
#include "lib/util/hash.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

enum {
    /* Slurm 24.11 kills a program that has run for ResumeTimeout, so none may lead for ever. */
    OPEN_MS = 60000,
    MAX_ORDERS = 100, /* each takes a few descriptors */
    LOOK_INTERVAL_MS = 20,
};

struct leader {
    const struct sr_together *together;
    const struct sr_meeting *meeting;
    struct sr_cloud *cloud;
    int listener;
    int64_t closes_at;
    size_t taken;
    size_t unfinished;
    int result; /* of its own order */
    struct sr_error *err;
};

struct visit {
    struct leader *leader;
    const struct sr_order *order;
    int fd; /* -1 for the leader's own */
};

static int fulfil(const struct sr_together *together, struct sr_cloud *beside,
                  const struct sr_order *order, struct sr_error *err)
{
    struct sr_power power = together->power;
    power.beside = beside;
    int result = sr_power_run(&power, &order->names, &order->wide, err);
    if (together->afterwards)
        together->afterwards(power.config);
    return result;
}

static void serve(const struct visit *visit)
{
    struct sr_error err;
    struct leader *leader = visit->leader;
    const struct sr_strv *names = &visit->order->names;
    if (visit->fd < 0) {
        leader->result = fulfil(leader->together, leader->cloud, visit->order, leader->err);
    } else if (fulfil(leader->together, leader->cloud, visit->order, &err) == 0) {
        sr_handover_answer(visit->fd, NULL);
    } else {
        sr_log(LOG_ERR, "%s and the rest of its program's: %s", names->items[0], err.text);
        sr_handover_answer(visit->fd, err.text);
    }
    leader->unfinished--;
}

static int serve_and_listen(struct visit visit, struct sr_error *err);

static void take_next_order(struct leader *leader)
{
    struct sr_error err; /* then its program gets no answer, and starts again */
    SR_CLEANUP(sr_order_clear) struct sr_order order = {0};
    SR_CLOSE int fd = -1;
    while (leader->unfinished && leader->taken < MAX_ORDERS && sr_now_ms() < leader->closes_at &&
           (fd = sr_handover_accept(leader->listener, leader->meeting, &order)) < 0)
        sr_task_sleep(LOOK_INTERVAL_MS);
    if (fd < 0 || serve_and_listen((struct visit){leader, &order, fd}, &err) < 0)
        sr_closep(&leader->listener);
}

static void attend(size_t index, void *context)
{
    const struct visit *visit = context;
    if (index == 0)
        serve(visit);
    else
        take_next_order(visit->leader);
}

static int serve_and_listen(struct visit visit, struct sr_error *err)
{
    visit.leader->taken++;
    visit.leader->unfinished++;
    return sr_tasks_run(2, attend, &visit, err);
}

static int lead(struct leader *leader, const struct sr_order *own)
{
    SR_CLOUD struct sr_cloud *cloud = sr_cloud_open(leader->together->power.config, leader->err);
    leader->cloud = cloud;
    leader->closes_at = sr_now_ms() + OPEN_MS;
    if (!cloud || serve_and_listen((struct visit){leader, own, -1}, leader->err) < 0)
        leader->result = -1;
    sr_closep(&leader->listener);
    return leader->result;
}

/* All that could make two programs do the same order differently. */
static char *describe_likeness(const struct sr_together *together)
{
    uint64_t environment = 0;
    for (char **entry = environ; *entry; entry++)
        if (!sr_after_prefix(*entry, "SLURM_RESUME_FILE="))
            environment += sr_hash(*entry);
    return sr_format(PACKAGE_VERSION " %s %s %" PRIx64, together->program->config_edition,
                     together->power.controller ?: "", environment);
}

int sr_power_run_together(const struct sr_together *together, struct sr_error *err)
{
    const struct sr_order own = {together->program->names, together->wide};
    SR_FREE char *likeness = describe_likeness(together);
    SR_FREE char *name = sr_format("sregion/%s/%s", together->power.direction->verb,
                                   together->power.config->cluster.name);
    /* On a terminal, somebody is watching this program's own log. */
    if (own.names.count < SR_MANY_NODES || isatty(STDERR_FILENO) || !likeness || !name)
        return fulfil(together, NULL, &own, err);
    const struct sr_meeting meeting = {name, likeness};
    struct leader leader = {together, &meeting, .listener = sr_handover_listen(&meeting),
                            .err = err};
    if (leader.listener >= 0)
        return lead(&leader, &own);
    SR_CLOSE int fd = sr_handover_offer(&meeting, &own);
    if (fd >= 0) {
        sr_log(LOG_INFO, "%.200s: handed to the program that is running", together->hostlist);
        sr_handover_await(fd, together->path, together->hostlist);
    }
    return fulfil(together, NULL, &own, err);
}
