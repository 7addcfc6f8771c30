/* The table of working-directory modes, by the number that a run's record stores. */
#include "node/workdir/mode.h"

static const struct sr_mode *const modes[] = {
    [SR_WORKDIR_OVERLAY] = &sr_overlay_mode,
    [SR_WORKDIR_SCRATCH] = &sr_scratch_mode,
    [SR_WORKDIR_SHARED] = &sr_shared_mode,
    [SR_WORKDIR_CACHED] = &sr_cached_mode,
};

_Static_assert(SR_COUNT(modes) == SR_WORKDIR_MODE_COUNT, "each mode needs a row");

const struct sr_mode *sr_mode_of(const struct sr_run *run)
{
    return modes[run->mode];
}

bool sr_run_has_tree(const struct sr_run *run)
{
    return sr_mode_of(run)->tree != NULL;
}

bool sr_run_stages(const struct sr_run *run)
{
    return sr_mode_of(run)->tree || sr_mode_of(run)->send;
}

int sr_mode_guard(const struct sr_config *config, const struct sr_run *run, struct sr_error *err)
{
    return sr_mode_of(run)->guard ? sr_mode_of(run)->guard(config, run, err) : 0;
}

void sr_mode_stop(const struct sr_run *run)
{
    if (sr_mode_of(run)->stop)
        sr_mode_of(run)->stop(run);
}

char *sr_run_tree(const struct sr_run *run)
{
    return sr_run_data(run, sr_mode_of(run)->tree);
}
