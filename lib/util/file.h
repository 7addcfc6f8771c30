/* Small files that sregion itself owns or that an admin wrote. Not for users' paths. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "lib/util/error.h"

/* The content with a NUL after it, or NULL with errno set. `length` may be NULL. */
char *sr_file_read(const char *path, size_t limit, size_t *length, struct sr_error *err);
char *sr_file_read_fd(int fd, size_t limit, size_t *length);
/* The same from the file's start, as for what a child has written to it. */
char *sr_file_read_back(int fd, size_t limit, size_t *length);

/* Readers see the old content or the new, also after a crash. */
int sr_file_replace(const char *path, const void *data, size_t length, mode_t mode,
                    struct sr_error *err);

int sr_write_all(int fd, const void *data, size_t length);

/* A path that leads to what the descriptor has open, with no name looked up a second time. */
char *sr_fd_path(int fd);

/* Like mkdir -p. */
int sr_make_directories(const char *path, mode_t mode, struct sr_error *err);
