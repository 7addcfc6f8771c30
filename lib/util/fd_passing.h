/* A message on a Unix socket, with descriptors beside it. */
#pragma once

#include <sys/types.h>

enum { SR_MAX_PASSED_FDS = 8 };

/* Returns -1 with errno set if it fails. `flags` are those of sendmsg(). */
int sr_send_with_fds(int socket, const void *data, size_t length, const int *fds, size_t count,
                     int flags);
int sr_send_fds(int socket, char byte, const int *fds, size_t count, int flags);

/* Returns the length, 0 at the socket's end, or -1. Those of `fds` that did not come are -1. */
ssize_t sr_receive_with_fds(int socket, void *data, size_t size, int *fds, size_t count);
/* For a message of one byte. Returns that, or -1 at the socket's end or for an error. */
int sr_receive_fds(int socket, int *fds, size_t count);
