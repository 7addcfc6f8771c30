/* Detects systemd, and runs systemctl. */
#include "lib/util/systemd.h"

#include <unistd.h>

#include "lib/util/spawn.h"

enum { TIMEOUT_MS = 120000 };

bool sr_has_systemd(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

int sr_systemctl(const char *verb, const char *unit, struct sr_error *err)
{
    const char *argv[] = {"systemctl", verb, unit, NULL};
    return sr_command_run(&(struct sr_command){argv, .timeout_ms = TIMEOUT_MS}, NULL, err);
}
