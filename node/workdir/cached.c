/* The cached mode: the job sees all of home, and the node's shares, through sregion-homefs, which
 * takes its new files on the scratch disk and sends them home while it runs. */
#include "lib/config/mount_copies.h"
#include "lib/job/homefs.h"
#include "lib/job/step.h"
#include "lib/slurm/client.h"
#include "lib/util/clock.h"
#include "lib/util/log.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/homefs/launch.h"
#include "node/mounts/list.h"
#include "node/process/eviction_notice.h"
#include "node/report/fail_job.h"
#include "node/report/notices.h"
#include "node/route/route.h"
#include "node/run/namespace.h"
#include "node/run/scratch_disk.h"
#include "node/software/patterns.h"
#include "node/workdir/cover.h"
#include "node/workdir/mode.h"

#define DIED_FLAG "homefs-died"
#define ABORTED_FLAG "homefs-aborted"
#define EVICTED_FLAG "homefs-evicted"

enum { STUCK_MS = 8000, ASK_SLURM_MS = 3000 };

struct description {
    struct sr_homefs homefs;
    char *log_dir;
};

static void description_clear(struct description *description)
{
    free(description->log_dir);
    sr_closep(&description->homefs.notices);
    sr_closep(&description->homefs.software);
    sr_strv_clear(&description->homefs.software_paths);
    sr_strv_clear(&description->homefs.stream_command);
}

#define DESCRIPTION(name)         \
    SR_CLEANUP(description_clear) \
    struct description name = {.homefs = {.notices = -1, .software = -1}}

static int describe(const struct sr_config *config, const struct sr_run *run,
                    struct description *description, struct sr_error *err)
{
    if (!(description->log_dir = sr_run_data(run, SR_LAYERS_DIR)))
        return sr_fail_memory(err);
    bool works_at_home = run->destination && sr_path_below(run->destination, run->covered);
    description->homefs = (struct sr_homefs){
        .program = SR_HOMEFS_PROGRAM,
        .home = run->covered,
        .work_dir = run->spooled_dir
                        ?: works_at_home ? run->destination
                                         : run->covered,
        .state_dir = run->state_dir,
        .log_dir = description->log_dir,
        .job = run->label,
        .node = config->self.name,
        .user = &run->user,
        .reserve = config->node.scratch_reserve,
        .node_count = run->node_count,
        .notices = sr_notices_open(run, err),
        .software = -1,
    };
    return description->homefs.notices < 0 ? -1 : 0;
}

static int stop_if_writable(const struct sr_run_mount *mount, void *context, struct sr_error *err)
{
    (void)context;
    if (mount->share.read_only || mount->is_download || mount->share.mount->scope == SR_SCOPE_NODE)
        return 0;
    return sr_fail(err, "the job can write to the mount \"%s\"", mount->name);
}

/* A flag on another shared file system would overtake the files that it stands for. */
static int check_may_cache(const struct sr_config *config, const struct sr_run *run,
                           struct sr_error *why_not)
{
    if (run->node_count > 1)
        return sr_fail(why_not, "the job has several nodes");
    if (!run->is_batch)
        return sr_fail(why_not, "the job has no batch script");
    return sr_mounts_visit(config, run, stop_if_writable, NULL, why_not);
}

static int prepare_cached(const struct sr_config *config, struct sr_run *run, struct sr_error *err)
{
    SR_COVER struct sr_cover cover = {0};
    if (!(run->covered = realpath(config->node.home_path, NULL)))
        return sr_fail(err, "cannot find \"%s\": %m", config->node.home_path);
    if (!sr_node_share_at(config, config->regions[0].section.name, run->destination))
        return 0;
    if (sr_cover_plan(config, run, check_may_cache(config, run, err) == 0, &cover, err) < 0)
        return -1;
    run->spooled_dir = SR_TAKE(cover.spooled_dir);
    return 0;
}

static int mount_cached(const struct sr_config *config, const struct sr_run *run,
                        struct sr_error *err)
{
    struct sr_error why_not;
    DESCRIPTION(own);
    if (describe(config, run, &own, err) < 0 ||
        sr_software_patterns(&config->node.software_paths, run->covered, &own.homefs.software_paths,
                             err) < 0)
        return -1;
    own.homefs.software = sr_scratch_disk_open_cache(config, run, &own.homefs.software_limit);
    own.homefs.starts_fresh = run->starts_fresh && sr_equal(own.homefs.work_dir, run->destination);
    bool may_cache = check_may_cache(config, run, &why_not) == 0;
    SR_COVER struct sr_cover cover = {0};
    if (sr_cover_plan(config, run, may_cache, &cover, err) < 0)
        return -1;
    own.homefs.trees = cover.trees;
    own.homefs.tree_count = cover.tree_count;
    if (cover.other) {
        sr_error_set(&why_not, "the job can write to \"%s\"", cover.other);
        may_cache = false;
    }
    if (!may_cache)
        sr_run_raise_flag(run, SR_THROUGH_FLAG);
    own.homefs.submit_host = run->submit_host;
    if (may_cache && sr_route_may_stream(config, run, &(struct sr_error){0}) &&
        sr_route_list_connect(config, &own.homefs.stream_command) < 0)
        return sr_fail_memory(err);
    return sr_homefs_mount(&own.homefs, sr_namespace_outside(), may_cache ? NULL : why_not.text,
                           err);
}

static int send_cached(const struct sr_config *config, const struct sr_run *run,
                       struct sr_written *written, struct sr_error *err)
{
    struct sr_homefs_status status;
    DESCRIPTION(own);
    if (describe(config, run, &own, err) < 0)
        return -1;
    /* A recovery must know where else the job may have appended. */
    struct sr_homefs_tree trees[config->mount_count + 1];
    own.homefs.trees = trees;
    for (size_t i = 0; i < config->mount_count; i++) {
        const struct sr_mount *mount = &config->mounts[i];
        if (!mount->read_only && sr_node_share_is_mounted(mount))
            trees[own.homefs.tree_count++] = (struct sr_homefs_tree){
                .name = mount->section.name, .source = (char *)mount->path, .path = mount->path};
    }
    if (sr_homefs_send_all(&own.homefs, err) < 0 ||
        sr_homefs_read_status(run->state_dir, &status, err) < 0)
        return -1;
    *written = (struct sr_written){
        .files = status.files, .bytes = status.bytes, .streamed = status.streamed};
    memcpy(written->why_through, status.why_through, sizeof(written->why_through));
    SR_FREE char *failure = sr_homefs_why_no_stream(run->state_dir, &status);
    snprintf(written->why_no_stream, sizeof(written->why_no_stream), "%.*s",
             (int)sizeof(written->why_no_stream) - 1, failure ?: "");
    return 0;
}

static int abort_mount(void *home, struct sr_error *err)
{
    (void)err;
    sr_homefs_abort(home);
    return 0;
}

static void stop_cached(const struct sr_run *run)
{
    struct sr_error ignored;
    bool is_first = sr_run_raise_flag(run, ABORTED_FLAG);
    sr_homefs_kill(run->state_dir);
    if (is_first && run->covered)
        sr_namespace_visit(run->job_id, abort_mount, run->covered, &ignored);
}

/* slurmstepd itself may be waiting on the mount, and then kills nothing, and Slurm would drain the
 * node. The spool keeps what the job has written. */
static void free_ended_job(const struct sr_run *run)
{
    static int64_t asked_ms = -ASK_SLURM_MS;
    struct sr_homefs_status status;
    struct sr_error ignored;
    if (sr_homefs_read_status(run->state_dir, &status, &ignored) < 0 ||
        sr_now_ms() - status.responsive_ms < STUCK_MS || sr_now_ms() - asked_ms < ASK_SLURM_MS)
        return;
    asked_ms = sr_now_ms();
    if (sr_job_may_be_running(run->job_id))
        return;
    sr_log(LOG_WARNING, "job %s: it has ended while home hangs, so its mount is cut off",
           run->label);
    stop_cached(run);
}

static void write_through_on_eviction(const struct sr_run *run)
{
    struct sr_error ignored;
    if (!sr_is_being_evicted() || !sr_run_raise_flag(run, EVICTED_FLAG))
        return;
    SR_FREE char *path = sr_homefs_socket_path(run->state_dir);
    SR_CLOSE int unread = path ? sr_homefs_ask(path, SR_HOMEFS_WRITE_THROUGH, &ignored) : -1;
}

static int guard_cached(const struct sr_config *config, const struct sr_run *run,
                        struct sr_error *err)
{
    if (sr_homefs_is_running(run->state_dir)) {
        write_through_on_eviction(run);
        free_ended_job(run);
        return 0;
    }
    /* The epilog may have begun beside a step that is slow to end. */
    if (sr_run_has_flag(run, ABORTED_FLAG) && !sr_run_has_flag(run, DIED_FLAG))
        return 0;
    sr_error_set(err,
                 "the job has lost its home: sregion-homefs on %s has died; what the job had "
                 "written is still sent home",
                 config->self.name);
    if (sr_run_raise_flag(run, DIED_FLAG))
        sr_tell(run, "%s", err->text);
    sr_slurm_start();
    sr_fail_job_once(run, SR_EXIT_UNDELIVERED, err->text);
    stop_cached(run);
    return -1;
}

const struct sr_mode sr_cached_mode = {
    .falls_back = true,
    .prepare = prepare_cached,
    .mount = mount_cached,
    .send = send_cached,
    .guard = guard_cached,
    .stop = stop_cached,
};
