/* Usage: report_event JOB TEXT [UID]. Sends an event as a node does, but as whoever runs it. */
#include "lib/slurm/client.h"
#include "lib/slurm/event.h"

int main(int argc, char **argv)
{
    struct sr_error err;
    if (argc != 3 && argc != 4)
        return 2;
    sr_slurm_start();
    const struct sr_event event = {
        .kind = SR_EVENT_MOUNT_FAILED,
        .job = strtoul(argv[1], NULL, 10),
        .has_uid = argc == 4,
        .uid = strtoul(argv[3] ?: "0", NULL, 10),
        .text = argv[2],
    };
    if (sr_event_send_and_wait(&event, &err) == 0)
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
