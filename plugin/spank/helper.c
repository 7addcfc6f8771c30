/* Tells which node and job slurmstepd is for, and picks lines out of sregion-step's replies. */
#include "plugin/spank/helper.h"

#include "lib/config/config.h"
#include "lib/job/step.h"
#include "lib/util/text.h"

bool sr_is_sregion_node(void)
{
    return access(SR_NODE_CONF, F_OK) == 0;
}

uint32_t sr_job_id_of(spank_t spank)
{
    uint32_t job_id = 0;
    spank_get_item(spank, S_JOB_ID, &job_id);
    return job_id;
}

const char *sr_reply_text(const struct sr_strv *reply, const char *word)
{
    sr_strv_foreach (line, reply)
        if (sr_after_prefix(line, word))
            return sr_after_prefix(line, word);
    return NULL;
}

void sr_reply_say(const struct sr_strv *reply)
{
    sr_strv_foreach (line, reply)
        if (sr_after_prefix(line, SR_REPLY_SAY))
            dprintf(STDERR_FILENO, "sregion: %s\n", sr_after_prefix(line, SR_REPLY_SAY));
}
