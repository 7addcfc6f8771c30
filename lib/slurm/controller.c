#include "lib/slurm/controller.h"

#include "lib/slurm/client.h"
#include "lib/slurm/version.h"
#include "lib/util/text.h"

SR_DEFINE_CLEANUP(settings_freep, slurm_conf_t *, SR_SLURM_FREE_SETTINGS)

int sr_slurm_controller_load(struct sr_controller *controller, struct sr_error *err)
{
    SR_CLEANUP(settings_freep) slurm_conf_t *settings = NULL;
    SR_FREE char *servers = NULL;
    if (slurm_load_ctl_conf(0, &settings) != SLURM_SUCCESS)
        return sr_slurm_fail(err, "cannot ask slurmctld for its settings");
    for (uint32_t i = 0; i < settings->control_cnt; i++)
        if (sr_append(&servers, "%s%s:%u", i ? "," : "",
                      settings->control_addr[i] ?: settings->control_machine[i],
                      settings->slurmctld_port) < 0)
            return sr_fail_memory(err);
    *controller =
        (struct sr_controller){settings->slurm_user_id, SR_TAKE(servers), settings->boot_time,
                               settings->private_data & PRIVATE_DATA_JOBS,
                               settings->private_data & PRIVATE_DATA_RESERVATIONS};
    return 0;
}
