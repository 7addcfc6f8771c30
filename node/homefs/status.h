/* What sregion-homefs and the root processes that start it share: its descriptors, and the status
 * at the start of the spool's table. The daemon runs as the user, so root treats the status as
 * untrusted data about that user's own job. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Root opens all of these, so the user needs no path to any. Standard error takes notices. */
enum { SR_TABLE_FD = 3, SR_LOG_FD, SR_FUSE_FD, SR_CONTROL_FD, SR_STREAM_FD, SR_SOFTWARE_FD };

/* With a share's name after it: where that shows below the top of the mount. */
#define SR_TREE_PREFIX ".sregion-share-"

enum { SR_SPOOL_FORMAT = 3, SR_SLOT_BYTES = 4096 };

/* Stored: held output has it. */
struct sr_homefs_status {
    uint64_t format;
    atomic_ullong logged;       /* the end of the log */
    atomic_ullong retired;      /* all records before this are at home */
    atomic_ullong progress;     /* grows whenever home takes something */
    atomic_llong responsive_ms; /* when no request was last stuck, by sr_now_ms() */
    atomic_llong files;         /* that the job wrote */
    atomic_llong bytes;
    char why_through[256];      /* why the whole job writes through, or empty */
    char trouble[2048];         /* why the last failed attempt to send failed */
    atomic_llong streamed;      /* files */
    atomic_llong lease_ends_ms; /* until then the receiver may be changing home, by sr_now_ms() */
    char why_no_stream[256];    /* once it was asked for */
};

_Static_assert(sizeof(struct sr_homefs_status) <= SR_SLOT_BYTES, "the status takes one slot");
