/* Which directories hold software. A root is the top of such a tree. */
#pragma once

#include "node/homefs/inodes.h"

/* After a lookup that has found the inode in `parent`. May wait for home. */
void sr_software_classify(struct sr_inode *parent, struct sr_inode *inode, const char *name);

/* For a directory that was a root in an earlier job, and may not show that by its name. */
void sr_software_recognize(struct sr_inode *directory);

/* Locked. The root that the inode is in. */
struct sr_inode *sr_software_root(struct sr_inode *inode);
/* Locked. The top of the package that the inode is in, or NULL. */
struct sr_inode *sr_software_package(struct sr_inode *inode);
