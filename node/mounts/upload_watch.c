/* Counts a shorter backlog as progress, and a daemon's traffic too, up to a few times the size
 * of the backlog. */
#include "node/mounts/upload_watch.h"

enum {
    SENDINGS = 3,         /* more bytes than so many times the files' are retries that fail */
    READS_IN_SENDING = 2, /* rclone reads a whole file for its checksum before it sends a byte */
    CHATTER_BYTES = 4096, /* fewer at a time are no upload */
};

static bool is_progress(int64_t before, int64_t now, int64_t allowed)
{
    return now - before > CHATTER_BYTES && now < allowed;
}

bool sr_upload_makes_progress(struct sr_upload_watch *watch, struct sr_backlog backlog,
                              struct sr_traffic traffic)
{
    const struct sr_traffic before = watch->last;
    watch->last = traffic;
    if (watch->fewest_files && backlog.files >= watch->fewest_files)
        return is_progress(before.read, traffic.read, watch->allowed.read) ||
               is_progress(before.written, traffic.written, watch->allowed.written);
    watch->fewest_files = backlog.files;
    watch->allowed.read = traffic.read + backlog.bytes * SENDINGS * READS_IN_SENDING;
    watch->allowed.written = traffic.written + backlog.bytes * SENDINGS;
    return true;
}
