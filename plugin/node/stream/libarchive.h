/* libarchive, loaded when a stream first opens. With the XML and Unicode libraries that it brings,
 * it takes longer to load than all else that sregion-step does before a job starts. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "lib/util/error.h"

/* clang-format off */
#define SR_ARCHIVE_CALLS(X) \
    X(entry_copy_pathname) \
    X(entry_free) \
    X(entry_new) \
    X(entry_pathname) \
    X(entry_set_mode) \
    X(entry_set_nlink) \
    X(entry_set_size) \
    X(entry_size) \
    X(error_string) \
    X(read_data) \
    X(read_free) \
    X(read_new) \
    X(read_next_header) \
    X(read_open) \
    X(read_support_format_cpio) \
    X(write_data) \
    X(write_finish_entry) \
    X(write_free) \
    X(write_header) \
    X(write_new) \
    X(write_open) \
    X(write_set_bytes_per_block) \
    X(write_set_format_cpio_newc)
/* clang-format on */

#define SR_ARCHIVE_MEMBER(name) __typeof__(archive_##name) *(name);
extern struct sr_archive {
    SR_ARCHIVE_CALLS(SR_ARCHIVE_MEMBER)
} sr_archive;

/* Fills sr_archive. */
int sr_archive_load(struct sr_error *err);
