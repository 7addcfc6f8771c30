/* From a fresh VM to a registered node. slurmd comes last, so a node that fails takes no job. */
#include "lib/util/file.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "plugin/node/boot/parts.h"
#include "plugin/node/commands.h"
#include "plugin/node/health/checks.h"
#include "plugin/node/health/retire.h"
#include "plugin/node/job/hold.h"
#include "plugin/node/job/scratch.h"
#include "plugin/node/mount.h"
#include "plugin/node/supervise.h"

enum { MOUNT_TIMEOUT_MS = 90000, MOUNT_RETRY_SECONDS = 120 };

static int save_settings(const char *text, struct sr_error *err)
{
    if (sr_make_directories(SR_NODE_CONF_DIR, 0755, err) < 0)
        return -1;
    return sr_file_replace(SR_NODE_CONF, text, strlen(text), 0644, err);
}

static int mount_home_once(void *context, struct sr_error *err)
{
    const struct sr_node_config *node = context;
    if (sr_is_mount_point(node->home_path))
        return 0;
    if (sr_make_directories(node->home_path, 0755, err) < 0)
        return -1;
    return sr_mount(&(struct sr_mount_request){node->home_source, node->home_path, node->home_type,
                                               node->home_options, NULL},
                    err);
}

static int mount_home(const struct sr_config *config, struct sr_error *err)
{
    const struct sr_supervision limits = {.stall_ms = MOUNT_TIMEOUT_MS};
    if (!config->node.home_source)
        return 0;
    if (sr_supervise_with_retries(mount_home_once, (void *)&config->node, limits,
                                  MOUNT_RETRY_SECONDS, err) < 0)
        return sr_fail_within(err, "no home at \"%s\"; check home_source and the peering",
                              config->node.home_path);
    return 0;
}

/* A node with output on it must join whatever its health, since only then is its VM kept. */
static int join(const struct sr_config *config, enum sr_health_occasion occasion,
                struct sr_error *err)
{
    if (mount_home(config, err) < 0 || sr_scratch_set_up(config, err) < 0)
        return -1;
    sr_set_aside_interrupted_jobs();
    if (sr_has_runs())
        sr_lift_own_drain(config);
    else if (sr_health_check(config, occasion, err) < 0)
        return -1;
    if (sr_start_watcher("watch-health", err) < 0 ||
        (config->pools->spot && sr_start_watcher("watch-eviction", err) < 0))
        return -1;
    return sr_start_slurmd(config, err);
}

int sr_boot(const struct sr_config *config, const char *settings, struct sr_error *err)
{
    sr_log(LOG_INFO, "booting %s in %s", config->self.name, config->regions[0].section.name);
    if ((settings && save_settings(settings, err) < 0) ||
        sr_set_host_name(config->self.name, err) < 0 ||
        sr_add_search_domain(config->cluster.dns_zone, err) < 0 ||
        sr_install_munge_key(config, err) < 0 || sr_start_munged(err) < 0)
        return -1;
    if (join(config, settings ? SR_BEFORE_WORK : SR_AFTER_REBOOT, err) < 0) {
        /* Now, since the report may end this VM at once. */
        sr_log(LOG_ERR, "unhealthy: %s", err->text);
        if (!sr_has_runs())
            sr_give_up_at_boot(config, err);
        return -1;
    }
    sr_log(LOG_INFO, "slurmd is started");
    sr_resume_holds(config);
    return 0;
}
