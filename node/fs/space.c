/* Measures disks with statvfs(). */
#include "node/fs/space.h"

#include <sys/statvfs.h>

static bool lacks_inodes(const struct statvfs *disk)
{
    return disk->f_files > 0 && disk->f_favail == 0;
}

bool sr_has_free_inodes(const char *path)
{
    struct statvfs disk;
    return statvfs(path, &disk) == 0 && !lacks_inodes(&disk);
}

int64_t sr_free_bytes(const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) < 0 || lacks_inodes(&disk))
        return 0;
    return (int64_t)(disk.f_bavail * disk.f_frsize);
}

int64_t sr_disk_bytes(const char *path)
{
    struct statvfs disk;
    return statvfs(path, &disk) < 0 ? 0 : (int64_t)(disk.f_blocks * disk.f_frsize);
}
