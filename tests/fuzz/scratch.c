#include "tests/fuzz/scratch.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "lib/util/file.h"
#include "tests/fuzz/target.h"

#define MEMORY "/dev/shm"
#define SEPARATOR "%%\n"

enum { OPEN_DIRECTORIES = 32 };

char scratch[] = MEMORY "/sregion-fuzz.XXXXXX";

static int set_read_only(const char *path, bool is_read_only)
{
    struct mount_attr change = {0};
    *(is_read_only ? &change.attr_set : &change.attr_clr) = MOUNT_ATTR_RDONLY;
    return mount_setattr(AT_FDCWD, path, is_read_only ? AT_RECURSIVE : 0, &change, sizeof(change));
}

bool scratch_confine(void)
{
    char here[PATH_MAX];
    if (geteuid() != 0 || unshare(CLONE_NEWNS | CLONE_NEWNET) < 0)
        return false;
    CHECK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    CHECK(getcwd(here, sizeof(here)) && mount(here, here, NULL, MS_BIND, NULL) == 0);
    CHECK(set_read_only("/", true) == 0 && set_read_only(here, false) == 0 && chdir(here) == 0);
    CHECK(mount("tmpfs", MEMORY, "tmpfs", 0, "mode=755,size=64M") == 0);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    return place->level ? remove(path) : 0;
}

void scratch_empty(void)
{
    CHECK(nftw(scratch, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0);
}

static void scratch_remove(void)
{
    scratch_empty();
    rmdir(scratch);
}

void scratch_make(void)
{
    umask(022);
    CHECK(mkdtemp(scratch) && chmod(scratch, 0755) == 0 && atexit(scratch_remove) == 0);
}

const char *scratch_path(const char *name)
{
    static struct sr_strv paths;
    sr_strv_foreach (path, &paths)
        if (sr_equal(path + sizeof(scratch), name))
            return path;
    CHECK(sr_strv_take(&paths, sr_format("%s/%s", scratch, name)) == 0);
    return paths.items[paths.count - 1];
}

void scratch_write(const char *name, const char *data, size_t length)
{
    struct sr_error err;
    const char *path = scratch_path(name);
    SR_FREE char *parent = strndup(path, strrchr(path, '/') - path);
    CHECK(parent && sr_make_directories(parent, 0755, &err) == 0);
    CHECK(sr_file_replace(path, data, length, 0600, &err) == 0);
}

void scratch_write_parts(const char *const *names, const char *text, size_t length)
{
    for (const char *end = text + length; *names; names++) {
        const char *next = memmem(text, end - text, SEPARATOR, strlen(SEPARATOR));
        scratch_write(*names, text, (next ?: end) - text);
        if (!next)
            return;
        text = next + strlen(SEPARATOR);
    }
}
