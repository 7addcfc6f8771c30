/* Runs sregion-step as a child of slurmstepd, and picks lines out of its reply. */
#include "plugin/spank/helper.h"

#include "lib/config/config.h"
#include "lib/job/step.h"
#include "lib/util/spawn.h"
#include "lib/util/text.h"

bool sr_is_sregion_node(void)
{
    return access(SR_NODE_CONF, F_OK) == 0;
}

static int build_argv(spank_t spank, const char *command, const struct sr_strv *arguments,
                      struct sr_strv *argv)
{
    uint32_t job_id = 0;
    spank_get_item(spank, S_JOB_ID, &job_id);
    if (sr_strv_add(argv, SR_STEP_PROGRAM) < 0 || sr_strv_add(argv, command) < 0 ||
        sr_strv_take(argv, sr_format("job=%u", job_id)) < 0)
        return -1;
    sr_strv_foreach (argument, arguments)
        if (sr_strv_add(argv, argument) < 0)
            return -1;
    return 0;
}

int sr_call_helper(spank_t spank, const char *command, const struct sr_strv *arguments,
                   struct sr_strv *reply, struct sr_error *err)
{
    SR_STRV struct sr_strv argv = {0};
    SR_FREE char *output = NULL;
    if (build_argv(spank, command, arguments, &argv) < 0)
        return sr_fail_memory(err);
    /* No deadline: a copy takes as long as it takes, and the helper watches for stalls. */
    struct sr_command call = {.argv = (const char *const *)argv.items};
    if (sr_command_run(&call, &output, err) < 0)
        return -1;
    return sr_strv_split(reply, output, '\n') < 0 ? sr_fail_memory(err) : 0;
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
