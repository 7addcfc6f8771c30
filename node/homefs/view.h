/* Shows the job its files as they will be once home has them. */
#pragma once

#include "node/homefs/handles.h"

/* On success, *length is what was read. Returns SR_NOT_SPOOLED where the caller must go to home. */
int sr_view_read(struct sr_handle *handle, char *data, size_t *length, off_t offset);

/* The second can be given the file open at home, or -1. */
int sr_view_stat(struct sr_inode *inode, enum sr_freshness freshness, struct stat *status);
int sr_view_stat_open(struct sr_inode *inode, int fd, enum sr_freshness freshness,
                      struct stat *status);
