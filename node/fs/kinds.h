/* Tells the file systems of one machine from those that several may share. */
#pragma once

#include <linux/magic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/vfs.h>

#include "lib/util/cleanup.h"

/* Not in linux/magic.h. */
#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e

/* Some images give /var, /opt or /scratch a volume of its own, on a disk or in memory. Unlike
 * those, GPFS, OCFS2 and GFS2 are shared though they may have a device. */
static inline bool sr_is_local_kind(const struct statfs *system)
{
    static const uint32_t kinds[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,   BTRFS_SUPER_MAGIC,     ZFS_MAGIC,   BCACHEFS_MAGIC,
        F2FS_SUPER_MAGIC, MSDOS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC, RAMFS_MAGIC,
    };
    for (size_t i = 0; i < SR_COUNT(kinds); i++)
        if ((uint32_t)system->f_type == kinds[i])
            return true;
    return false;
}
