/* libarchive, loaded when a stream first opens: most runs of sregion-step have none. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "lib/util/library.h"

/* clang-format off */
#define SR_ARCHIVE_CALLS(X) \
    X(archive_, entry_copy_pathname) \
    X(archive_, entry_free) \
    X(archive_, entry_new) \
    X(archive_, entry_pathname) \
    X(archive_, entry_set_mode) \
    X(archive_, entry_set_nlink) \
    X(archive_, entry_set_size) \
    X(archive_, entry_size) \
    X(archive_, error_string) \
    X(archive_, read_data) \
    X(archive_, read_free) \
    X(archive_, read_new) \
    X(archive_, read_next_header) \
    X(archive_, read_open) \
    X(archive_, read_support_format_cpio) \
    X(archive_, write_data) \
    X(archive_, write_finish_entry) \
    X(archive_, write_free) \
    X(archive_, write_header) \
    X(archive_, write_new) \
    X(archive_, write_open) \
    X(archive_, write_set_bytes_per_block) \
    X(archive_, write_set_format_cpio_newc)
/* clang-format on */

extern struct sr_archive {
    SR_ARCHIVE_CALLS(SR_CALL_POINTER)
} sr_archive;

int sr_archive_load(struct sr_error *err);
