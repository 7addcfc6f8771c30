/* Root's side of sregion-homefs: mounts it, starts it, asks it to send, and ends it. Once the job
 * runs, nothing here touches the mount, which the user could make hang. Nothing trusts what the
 * daemon says beyond that user's own job. */
#pragma once

#include "node/homefs/settings.h"
#include "node/homefs/status.h"

/* Mounts it in the caller's mount namespace, and starts the daemon in the namespace `outside`,
 * where home is not covered. With a reason in `why_through`, the daemon caches nothing. */
int sr_homefs_mount(const struct sr_homefs *homefs, int outside, const char *why_through,
                    struct sr_error *err);

char *sr_homefs_socket_path(const char *state_dir);
bool sr_homefs_is_running(const char *state_dir);
bool sr_homefs_has_backlog(const char *state_dir);
int sr_homefs_read_status(const char *state_dir, struct sr_homefs_status *status,
                          struct sr_error *err);

/* Why a stream that the daemon asked for has failed, or NULL. */
char *sr_homefs_why_no_stream(const char *state_dir, const struct sr_homefs_status *status);

/* Returns when all that the job has written so far is at home, or home has refused some of it. If
 * the daemon has ended, another is run on its spool. Reports progress with sr_progress(). */
int sr_homefs_send_all(const struct sr_homefs *homefs, struct sr_error *err);

void sr_homefs_kill(const char *state_dir);

/* In the mount's namespace, and at most once: fails every call on the mount, also those that a
 * killed daemon cannot let go of because home hangs. */
void sr_homefs_abort(const char *home);
