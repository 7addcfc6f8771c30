/* Forks, and waits on a pipe until the new process is ready. */
#include "node/process/warden.h"

#include <fcntl.h>

#include "lib/util/cleanup.h"
#include "lib/util/file.h"

enum { REFUSAL_BYTES = 4096 };

int sr_warden_start(sr_warden *warden, const void *context, const char *daemon,
                    struct sr_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return sr_fail(err, "cannot start a process: %m");
    SR_CLOSE int ready = ends[0];
    pid_t child = fork();
    if (child == 0)
        warden(context, ends[1]);
    sr_closep(&ends[1]);
    if (child < 0)
        return sr_fail(err, "cannot start a process for %s: %m", daemon);
    SR_FREE char *refusal = sr_file_read_fd(ready, REFUSAL_BYTES, NULL);
    return refusal && *refusal ? sr_fail(err, "%s", refusal) : 0;
}
