/* Makes the users' software caches, and removes copies from them: first from the cache that was
 * used longest ago, and there the oldest first. A cache's owner could have put anything in it, so
 * no link is followed, and its count of bytes only says when to measure. */
#include "node/software/caches.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#include "lib/util/boot_id.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/fs/space.h"

#define USAGE_FILE "usage"

enum {
    DISK_SHARE = 4,  /* the caches take at most one part in so many of a disk */
    SLACK_SHARE = 8, /* trimming goes so far below the limit, so that it is not soon needed again */
};

struct cache {
    char *name;
    time_t used_at;
    int64_t bytes;
};

struct copy {
    size_t cache;
    const char *name;
    time_t used_at;
    int64_t bytes;
};

struct survey {
    int top;
    struct sr_strv cache_names, copy_names;
    struct cache *caches; /* least recently used first */
    size_t cache_count;
    struct copy *copies; /* in the order in which they go */
    size_t copy_count;
};

static void survey_clear(struct survey *survey)
{
    sr_closep(&survey->top);
    sr_strv_clear(&survey->cache_names);
    sr_strv_clear(&survey->copy_names);
    free(survey->caches);
    free(survey->copies);
}

#define SURVEY(name) SR_CLEANUP(survey_clear) struct survey name = {.top = -1}

static int open_usage(int top, const char *cache, int flags, struct stat *status)
{
    SR_FREE char *path = sr_path_join(cache, USAGE_FILE);
    /* The cache's own name is in root's directory, so only the last one could be a link. */
    SR_CLOSE int fd = path ? openat(top, path, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0 || fstat(fd, status) < 0 || !S_ISREG(status->st_mode) || status->st_nlink != 1)
        return -1;
    return sr_take_fd(&fd);
}

static void read_usage(int top, struct cache *cache)
{
    struct stat status;
    uint64_t bytes;
    SR_CLOSE int fd = open_usage(top, cache->name, O_RDONLY, &status);
    if (fd < 0 || pread(fd, &bytes, sizeof(bytes), 0) != sizeof(bytes))
        return;
    cache->bytes = (int64_t)MIN(bytes, (uint64_t)INT64_MAX);
    /* A time in the future would keep this cache at the others' cost. */
    cache->used_at = status.st_mtime > time(NULL) + 1 ? 0 : status.st_mtime;
}

/* In place, because daemons have it mapped. This is no use of the cache, so the time stays. */
static void write_usage(int top, const struct cache *cache)
{
    struct stat status;
    SR_CLOSE int fd = open_usage(top, cache->name, O_WRONLY, &status);
    if (fd >= 0 && pwrite(fd, &cache->bytes, sizeof(cache->bytes), 0) > 0)
        futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim});
}

static int64_t limit_on(const struct sr_config *config, const char *base)
{
    return MIN(config->node.software_cache_size, sr_disk_bytes(base) / DISK_SHARE);
}

int sr_software_cache_open(const struct sr_config *config, const char *base,
                           const struct sr_user *user, int64_t tmp_bytes, int64_t *limit,
                           struct sr_error *err)
{
    enum { FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    struct stat status;
    if (!sr_boot_id())
        return sr_fail(err, "cannot name a software cache: the kernel's boot id cannot be read");
    SR_FREE char *top = sr_path_join(base, SR_SOFTWARE_DIR);
    SR_FREE char *path = top ? sr_format("%s/%u-%s", top, user->uid, sr_boot_id()) : NULL;
    if (!path)
        return sr_fail_memory(err);
    SR_CLOSE int fd = open(path, FLAGS);
    if (fd < 0 && (mkdir(top, 0700) == 0 || errno == EEXIST) &&
        (mkdir(path, 0700) == 0 || errno == EEXIST))
        fd = open(path, FLAGS);
    if (fd < 0 || fstat(fd, &status) < 0 ||
        (status.st_uid != user->uid && fchown(fd, user->uid, user->gid) < 0))
        return sr_fail(err, "cannot make \"%s\": %m", path);
    *limit = limit_on(config, base);
    if (tmp_bytes > 0) {
        struct cache own = {.name = "."};
        read_usage(fd, &own);
        int64_t spare = sr_free_bytes(base) - config->node.scratch_reserve - tmp_bytes;
        *limit = MIN(*limit, MIN(own.bytes, *limit) + MAX(spare, 0));
    }
    return sr_take_fd(&fd);
}

/* Copies are not synced, so after a crash one may have the right name and not its content. */
static bool remove_if_of_earlier_boot(int top, const char *name)
{
    SR_STRV struct sr_strv files = {0};
    const char *dash = strchr(name, '-');
    if (!sr_boot_id() || (dash && sr_equal(dash + 1, sr_boot_id())))
        return false;
    SR_CLOSE int directory = sr_open_beneath(top, name, O_PATH | O_DIRECTORY);
    sr_list_names(directory, &files);
    sr_strv_foreach (file, &files)
        unlinkat(directory, file, 0);
    unlinkat(top, name, AT_REMOVEDIR);
    return true;
}

static int compare_caches(const void *a, const void *b)
{
    const struct cache *one = a, *other = b;
    return (one->used_at > other->used_at) - (one->used_at < other->used_at);
}

static int compare_copies(const void *a, const void *b)
{
    const struct copy *one = a, *other = b;
    return (one->used_at > other->used_at) - (one->used_at < other->used_at);
}

static int list_caches(const char *base, struct survey *survey)
{
    SR_FREE char *path = sr_path_join(base, SR_SOFTWARE_DIR);
    survey->top = path ? open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (survey->top < 0 || sr_list_names(survey->top, &survey->cache_names) < 0 ||
        !(survey->caches = calloc(survey->cache_names.count + 1, sizeof(struct cache))))
        return -1;
    sr_strv_foreach (name, &survey->cache_names) {
        if (remove_if_of_earlier_boot(survey->top, name))
            continue;
        struct cache *cache = &survey->caches[survey->cache_count++];
        cache->name = name;
        read_usage(survey->top, cache);
    }
    qsort(survey->caches, survey->cache_count, sizeof(struct cache), compare_caches);
    return 0;
}

static void measure_cache(struct survey *survey, size_t index)
{
    struct cache *cache = &survey->caches[index];
    size_t first_name = survey->copy_names.count, first = survey->copy_count;
    SR_CLOSE int directory = sr_open_beneath(survey->top, cache->name, O_PATH | O_DIRECTORY);
    sr_list_names(directory, &survey->copy_names);
    struct copy *more = reallocarray(survey->copies, survey->copy_names.count + 1, sizeof(*more));
    if (!more)
        return;
    survey->copies = more;
    cache->bytes = 0;
    for (size_t i = first_name; i < survey->copy_names.count; i++) {
        struct stat status;
        const char *name = survey->copy_names.items[i];
        if (sr_equal(name, USAGE_FILE) ||
            fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || S_ISDIR(status.st_mode))
            continue;
        int64_t bytes = status.st_blocks * S_BLKSIZE;
        more[survey->copy_count++] =
            (struct copy){index, name, MAX(status.st_atime, status.st_mtime), bytes};
        cache->bytes += bytes;
    }
    qsort(more + first, survey->copy_count - first, sizeof(*more), compare_copies);
}

static void measure(struct survey *survey)
{
    for (size_t i = 0; i < survey->cache_count; i++)
        measure_cache(survey, i);
}

static int64_t total_bytes(const struct survey *survey)
{
    int64_t total = 0;
    /* No sum of these may overflow, whatever the counts say. */
    for (size_t i = 0; i < survey->cache_count; i++)
        total += MIN(survey->caches[i].bytes, INT64_MAX / 2 - total);
    return total;
}

static bool remove_copy(struct survey *survey, const struct copy *copy)
{
    struct cache *cache = &survey->caches[copy->cache];
    SR_FREE char *path = sr_path_join(cache->name, copy->name);
    bool is_removed = path && unlinkat(survey->top, path, 0) == 0;
    if (is_removed || errno == ENOENT)
        cache->bytes -= copy->bytes;
    return is_removed;
}

static void write_usages(const struct survey *survey)
{
    for (size_t i = 0; i < survey->cache_count; i++)
        write_usage(survey->top, &survey->caches[i]);
}

/* With as much free as the caches hold, they are gone before a job's writes reach the reserve. */
static int64_t allowed_bytes(const struct sr_config *config, const char *base, int64_t held)
{
    int64_t room = sr_free_bytes(base) - config->node.scratch_reserve + held;
    return MIN(limit_on(config, base), MAX(room / 2, 0));
}

void sr_software_caches_trim(const struct sr_config *config, const char *base)
{
    SURVEY(survey);
    if (list_caches(base, &survey) < 0)
        return;
    int64_t claimed = total_bytes(&survey);
    /* Every job's monitor comes here, and one is enough. */
    if (claimed <= allowed_bytes(config, base, claimed) || flock(survey.top, LOCK_EX | LOCK_NB) < 0)
        return;
    measure(&survey);
    int64_t held = total_bytes(&survey);
    int64_t allowed = allowed_bytes(config, base, held);
    int64_t goal = held > allowed ? allowed - allowed / SLACK_SHARE : held;
    for (size_t i = 0; i < survey.copy_count && total_bytes(&survey) > goal; i++)
        remove_copy(&survey, &survey.copies[i]);
    write_usages(&survey);
}

bool sr_software_caches_make_room(const char *base, int64_t bytes)
{
    bool has_removed = false;
    SURVEY(survey);
    if (sr_free_bytes(base) >= bytes || bytes > sr_disk_bytes(base) ||
        list_caches(base, &survey) < 0 || flock(survey.top, LOCK_EX) < 0)
        return false;
    measure(&survey);
    /* One free inode would show as room, and be of no use to a job. */
    bool lacks_inodes = !sr_has_free_inodes(base);
    /* The disk is asked each time, because a copy that a job has open frees nothing. */
    for (size_t i = 0; i < survey.copy_count && (lacks_inodes || sr_free_bytes(base) < bytes); i++)
        has_removed |= remove_copy(&survey, &survey.copies[i]);
    write_usages(&survey);
    return has_removed;
}
