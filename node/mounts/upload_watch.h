/* Whether a FUSE daemon's uploads are making progress. With one large file, that shows only in
 * the bytes that the daemon reads and writes, but so do retries that will never succeed. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sr_backlog {
    size_t files;
    int64_t bytes;
};

/* All that a process has read and written so far, on files and on sockets. */
struct sr_traffic {
    int64_t read;
    int64_t written;
};

/* All zeroes at first. */
struct sr_upload_watch {
    size_t fewest_files;
    struct sr_traffic last;
    struct sr_traffic allowed;
};

/* Takes the next look at a backlog that is not empty, and says whether it shows progress. */
bool sr_upload_makes_progress(struct sr_upload_watch *watch, struct sr_backlog backlog,
                              struct sr_traffic traffic);
