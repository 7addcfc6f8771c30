/* The ssh command lines of the stream route, for a process of the user's. The functions that
 * build one return -1 without memory. */
#pragma once

#include "lib/job/submit_host.h"

/* For a host that the admin has named: the image has its key, and the settings for it. */
int sr_ssh_to_named_host(struct sr_strv *argv, const char *host, const char *const *options);

/* For the host that the job was submitted from, and the user's private key. ssh gets its files from
 * this process's memory, so this process must outlive the login. */
int sr_ssh_to_submit_host(struct sr_strv *argv, const struct sr_submit_host *host,
                          const char *address, const char *key);
