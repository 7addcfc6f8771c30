/* Reads the kernel's requests, and gives each a thread. libfuse's own loop will not do: it limits
 * its threads, which may all be waiting, and it cannot tell which request came first. */
#pragma once

#define FUSE_USE_VERSION 35
#include <fuse_lowlevel.h>
#include <stdbool.h>

extern struct fuse_session *sr_session;

/* Returns when the file system is unmounted, or its connection is aborted. */
int sr_serve(const struct fuse_lowlevel_ops *operations);

/* Whether this thread's request has been answered for it, because its caller was killed. It must
 * then change nothing more: the script has gone on. */
bool sr_caller_is_gone(void);

/* Lets another thread read the next request at once, since this one is about to wait. */
void sr_expect_wait(void);

/* close() returns before the daemon has let go of the file and its flock. This waits for those
 * that came before the caller's request. */
void sr_await_releases(void);
