/* What the job has used below each root, for the next round and the user's next job on this node to
 * fetch ahead. */
#pragma once

#include "node/homefs/software_ahead.h"

/* Begins on the roots that the last job used. */
void sr_record_start(void);

/* Locked. */
void sr_record_use(struct sr_inode *inode, enum sr_use use);

/* Locked. For when the job has had to wait for an inode. Returns whether a record is being
 * fetched that may well have what the job needs next. */
bool sr_record_note_wait(struct sr_inode *inode);

/* Stores what is new. At its end, a job that has used no software spares the next one the work. */
void sr_record_save(bool is_final);
