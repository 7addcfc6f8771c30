/* A search tree of the files that the job wrote through the spool, which lasts as long as the job.
 * It also numbers the files of other file systems below home, which the job sees as one. */
#include "node/homefs/shown.h"

#include <search.h>

#include "node/homefs/home.h"

/* Far above what servers count to, and yet exact as a double, in which JavaScript compares it. */
#define FIRST_NUMBER (UINT64_C(0x1f) << 48)

struct view {
    dev_t device;
    ino_t number;
    ino_t shown_number;
    int64_t home_size, home_modified, home_changed;
    int64_t modified, changed;
};

static void *entries;

static int compare(const void *first, const void *second)
{
    const struct view *a = first, *b = second;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a->device > b->device) - (a->device < b->device);
}

ino_t sr_shown_new_number(void)
{
    static ino_t last = FIRST_NUMBER;
    return ++last;
}

static struct view *find(dev_t device, ino_t number, bool adds)
{
    const struct view key = {device, number, .shown_number = number, .home_size = -1};
    struct view **found = tfind(&key, &entries, compare);
    if (found || !adds)
        return found ? *found : NULL;
    SR_FREE struct view *entry = malloc(sizeof(*entry));
    if (!entry)
        return NULL;
    *entry = key;
    if (device != sr_home.device)
        entry->shown_number = sr_shown_new_number();
    return tsearch(entry, &entries, compare) ? SR_TAKE(entry) : NULL;
}

int sr_shown_set_number(dev_t device, ino_t number, ino_t shown)
{
    struct view *entry = find(device, number, true);
    if (entry)
        entry->shown_number = shown;
    return entry ? 0 : -ENOMEM;
}

ino_t sr_shown_number(dev_t device, ino_t number)
{
    const struct view *entry = find(device, number, device != sr_home.device);
    return entry ? entry->shown_number : number;
}

void sr_shown_set_times(const struct stat *at_home, struct timespec modified,
                        struct timespec changed)
{
    struct view *entry = find(at_home->st_dev, at_home->st_ino, true);
    if (!entry)
        return;
    entry->home_size = at_home->st_size;
    entry->home_modified = sr_to_nanoseconds(at_home->st_mtim);
    entry->home_changed = sr_to_nanoseconds(at_home->st_ctim);
    entry->modified = sr_to_nanoseconds(modified);
    entry->changed = sr_to_nanoseconds(changed);
}

bool sr_shown_is_later(const struct stat *status)
{
    const struct view *entry = find(status->st_dev, status->st_ino, false);
    int64_t changed = sr_to_nanoseconds(status->st_ctim);
    return entry && entry->home_size >= 0 &&
           (entry->home_changed > changed ||
            (entry->home_changed == changed &&
             (entry->home_size != status->st_size ||
              entry->home_modified != sr_to_nanoseconds(status->st_mtim))));
}

bool sr_shown_apply(struct stat *status)
{
    const struct view *entry =
        find(status->st_dev, status->st_ino, status->st_dev != sr_home.device);
    if (!entry)
        return false;
    status->st_ino = entry->shown_number;
    if (entry->home_size != status->st_size ||
        entry->home_modified != sr_to_nanoseconds(status->st_mtim) ||
        entry->home_changed != sr_to_nanoseconds(status->st_ctim))
        return false;
    status->st_mtim = sr_to_timespec(entry->modified);
    status->st_ctim = sr_to_timespec(entry->changed);
    return true;
}
