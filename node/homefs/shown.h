/* Where the job's view of a file's status differs from home's. A file must keep the inode number
 * and the times that the job saw before it got home, or tar and cp would say that it has changed.
 * Call all of these with the daemon's lock. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* For a file that home has not numbered yet. */
ino_t sr_shown_new_number(void);
int sr_shown_set_number(dev_t device, ino_t number, ino_t shown);
ino_t sr_shown_number(dev_t device, ino_t number);

/* For as long as the file at home stays as `at_home` has it. */
void sr_shown_set_times(const struct stat *at_home, struct timespec modified,
                        struct timespec changed);

/* Whether home's status is from before the job's last change, which went through the stream. */
bool sr_shown_is_later(const struct stat *status);

/* Turns home's status into the job's. Returns whether the file is as the job left it. */
bool sr_shown_apply(struct stat *status);
