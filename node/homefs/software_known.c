/* Keeps the rounds, and fills in each inode's struct sr_known from home. An answer that comes after
 * its round has ended is given to the caller, and not kept. */
#include "node/homefs/software_known.h"

#include <limits.h>
#include <search.h>

#include "lib/util/clock.h"
#include "lib/util/grow.h"
#include "node/homefs/policy.h"
#include "node/homefs/view.h"

enum {
    ROUND_MS = 55000,
    PAUSE_MS = 1000, /* without a use of software: a program is no longer starting */
    MOST_NAMES = 150000,
};

struct child {
    char *name;
    struct sr_inode *inode; /* NULL if there is none */
};

pthread_cond_t sr_known_has_grown = PTHREAD_COND_INITIALIZER;

static struct {
    uint64_t number;
    struct sr_news_mark began;
    int64_t used_ms;
    int uses;
    struct sr_inode *first;
    size_t names;
} current = {.number = 1};

void sr_entries_put(struct sr_entries *entries)
{
    if (--entries->references)
        return;
    for (size_t i = 0; i < entries->count; i++)
        free(entries->items[i].name);
    free(entries->items);
    free(entries->names.hashes);
    free(entries);
}

static void free_child(void *item)
{
    struct child *child = item;
    sr_inode_drop(child->inode, 1);
    free(child->name);
    free(child);
}

void sr_round_start(void)
{
    SR_LOCKED;
    current.began = sr_news_mark();
    current.used_ms = current.began.ms;
}

static void begin_round(void)
{
    for (struct sr_inode *inode; (inode = current.first); sr_inode_drop(inode, 1)) {
        struct sr_known_now past = inode->known->now;
        inode->known->now = (struct sr_known_now){0};
        current.first = past.next;
        tdestroy(past.children, free_child);
        sr_entries_putp(&past.entries);
        free(past.target);
    }
    current.number++;
    current.names = 0;
    current.began = sr_news_mark();
}

static bool is_round_over(int64_t now)
{
    const struct sr_news_mark *began = &current.began;
    bool may_have_heard = sr_watch.has_socket || sr_watch.steps ||
                          sr_news.messages != began->news.messages ||
                          sr_has_seen_change_since(began);
    return now - began->ms > ROUND_MS || sr_news.locks != began->news.locks ||
           (may_have_heard && !current.uses && now - current.used_ms > PAUSE_MS);
}

void sr_round_begin_use(void)
{
    int64_t now = sr_now_ms();
    if (is_round_over(now))
        begin_round();
    current.uses++;
    current.used_ms = now;
}

void sr_round_end_use(bool has_waited)
{
    current.uses--;
    sr_round_now(has_waited);
}

int64_t sr_round_now(bool has_waited)
{
    if (has_waited)
        current.used_ms = sr_now_ms();
    return current.used_ms;
}

uint64_t sr_round_number(void)
{
    return current.number;
}

/* A file that the job has open at home must have the status that goes with what it reads. */
struct sr_known *sr_known_of(struct sr_inode *inode)
{
    if (!inode->is_software || inode->is_changed || (!S_ISDIR(inode->type) && inode->fd >= 0))
        return NULL;
    if (inode->known && inode->known->now.round == current.number)
        return inode->known;
    if (current.names >= MOST_NAMES ||
        (!inode->known && !(inode->known = calloc(1, sizeof(*inode->known)))))
        return NULL;
    inode->known->now = (struct sr_known_now){current.number, .next = current.first};
    current.first = inode;
    current.names++;
    inode->references++;
    return inode->known;
}

static struct sr_known *known_in(struct sr_inode *inode, uint64_t round)
{
    return round == current.number ? sr_known_of(inode) : NULL;
}

/* Called with the lock, which it gives up meanwhile. */
static int learn_status(struct sr_inode *inode, int fd, enum sr_freshness freshness, uint64_t round,
                        struct stat *status)
{
    pthread_mutex_unlock(&sr_homefs_lock);
    int result = sr_view_stat_open(inode, fd, freshness, status);
    pthread_mutex_lock(&sr_homefs_lock);
    struct sr_known *known = result == 0 ? known_in(inode, round) : NULL;
    if (!known)
        return result;
    /* A slower thread must not put back what it saw before a change. */
    if (known->now.has_status &&
        sr_to_nanoseconds(known->status.st_ctim) > sr_to_nanoseconds(status->st_ctim))
        *status = known->status;
    known->status = *status;
    known->now.has_status = true;
    return 0;
}

static enum sr_freshness freshness_of(const struct sr_inode *inode, uint64_t round)
{
    return round == 1 && sr_home.starts_fresh && inode->id.device == sr_home.device
               ? SR_BUT_ATIME
               : SR_FROM_SERVER;
}

int sr_known_stat(struct sr_inode *inode, struct stat *status)
{
    SR_LOCKED;
    const struct sr_known *known = sr_known_of(inode);
    if (!known)
        return SR_NOT_CACHED;
    if (!known->now.has_status)
        return learn_status(inode, -1, freshness_of(inode, current.number), current.number, status);
    *status = known->status;
    return 0;
}

int sr_known_stat_again(struct sr_inode *inode, int fd, struct stat *status)
{
    SR_LOCKED;
    return learn_status(inode, fd, SR_AS_CACHED, current.number, status);
}

static int compare_children(const void *first, const void *second)
{
    return strcmp(((const struct child *)first)->name, ((const struct child *)second)->name);
}

static int recall_child(struct sr_inode *parent, const char *name, struct sr_inode **inode)
{
    const struct sr_known_now *now = &parent->known->now;
    struct child **found =
        tfind(&(struct child){(char *)name, NULL}, &now->children, compare_children);
    const struct stat *status = &parent->known->status;
    bool may_search =
        status->st_mode & (status->st_uid == sr_home.uid ? S_IXUSR : S_IXGRP | S_IXOTH);
    if (found ? !(*found)->inode
              : now->entries && may_search && sr_name_set_rules_out(&now->entries->names, name))
        return -ENOENT;
    if (!found)
        return SR_NOT_CACHED;
    *inode = (*found)->inode;
    (*inode)->references++;
    (*inode)->is_software = true;
    sr_inode_rename(*inode, parent, name);
    return 0;
}

static void keep_child(struct sr_known *known, const char *name, struct sr_inode *inode)
{
    SR_FREE struct child *child =
        known && current.names < MOST_NAMES ? malloc(sizeof(*child)) : NULL;
    SR_FREE char *copy = child ? strdup(name) : NULL;
    if (!copy)
        return;
    *child = (struct child){copy, inode};
    struct child **found = tsearch(child, &known->now.children, compare_children);
    if (!found || *found != child)
        return;
    if (inode)
        inode->references++;
    else
        current.names++;
    child = NULL, copy = NULL;
}

/* The directory's status comes first: once NFS sees that it has changed, it checks its names. */
int sr_known_look_up(struct sr_inode *parent, const char *name, struct sr_inode **inode,
                     void (*before_wait)(struct sr_inode *parent))
{
    struct stat status;
    SR_CLOSE int fd = -1;
    int result = sr_known_stat(parent, &status);
    SR_LOCKED;
    uint64_t round = current.number;
    if (result != 0 || !sr_known_of(parent))
        return result ?: SR_NOT_CACHED;
    if ((result = recall_child(parent, name, inode)) != SR_NOT_CACHED)
        return result;
    pthread_mutex_unlock(&sr_homefs_lock);
    if (before_wait)
        before_wait(parent);
    result = sr_inode_look_up(parent, name, inode, &fd);
    pthread_mutex_lock(&sr_homefs_lock);
    if (result == 0) {
        (*inode)->is_software = true;
        learn_status(*inode, fd, freshness_of(*inode, round), round, &status);
    }
    if (result == 0 || result == -ENOENT)
        keep_child(known_in(parent, round), name, *inode);
    return result;
}

static int read_entries(struct sr_inode *directory, uint64_t round, struct sr_entries *entries)
{
    struct stat status;
    /* With the status of this round, NFS need not ask again, as it would for any name but ".". */
    int result = sr_known_stat(directory, &status);
    SR_CLOSE int place = result ? -ESTALE : sr_inode_open(directory, O_PATH);
    SR_CLOSE int fd = place < 0 ? -1 : openat(place, ".", O_RDONLY | O_DIRECTORY);
    SR_CLOSEDIR DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream)
        return SR_NOT_CACHED;
    /* Only a listing from the server brings statuses, each of which would take a call of its own.
     */
    if (freshness_of(directory, round) != SR_FROM_SERVER && status.st_size <= SR_SMALL_DIRECTORY)
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    sr_take_fd(&fd);
    for (const struct dirent *found; errno = 0, (found = readdir(stream));) {
        struct sr_entry *entry = entries->count < MOST_NAMES ? SR_GROW(entries) : NULL;
        if (!entry || !(entry->name = strdup(found->d_name)))
            return SR_NOT_CACHED;
        entry->number = found->d_ino;
        entry->type = found->d_type;
        sr_name_set_add(&entries->names, entry->name);
    }
    return -errno;
}

int sr_known_list(struct sr_inode *directory, struct sr_entries **entries)
{
    struct sr_known *known;
    SR_LOCKED;
    while ((known = sr_known_of(directory)) && known->is_listing)
        sr_wait(&sr_known_has_grown, &sr_homefs_lock);
    if (known && (*entries = known->now.entries)) {
        (*entries)->references++;
        return 0;
    }
    SR_ENTRIES struct sr_entries *made = known ? calloc(1, sizeof(*made)) : NULL;
    if (!made)
        return SR_NOT_CACHED;
    uint64_t round = current.number;
    made->references = 1;
    known->is_listing = true;
    pthread_mutex_unlock(&sr_homefs_lock);
    int result = read_entries(directory, round, made);
    pthread_mutex_lock(&sr_homefs_lock);
    known->is_listing = false;
    pthread_cond_broadcast(&sr_known_has_grown);
    if (result != 0 || !known_in(directory, round))
        return result ?: SR_NOT_CACHED;
    made->references++;
    current.names += made->count / 4; /* an entry takes far less memory than an inode */
    *entries = known->now.entries = SR_TAKE(made);
    return 0;
}

int sr_known_read_link(struct sr_inode *inode, char **target)
{
    char text[PATH_MAX + 1] = "";
    SR_LOCKED;
    struct sr_known *known = sr_known_of(inode);
    uint64_t round = current.number;
    if (known && !known->now.target) {
        pthread_mutex_unlock(&sr_homefs_lock);
        SR_CLOSE int fd = sr_inode_open(inode, O_PATH);
        bool is_read = fd >= 0 && readlinkat(fd, "", text, PATH_MAX) >= 0;
        pthread_mutex_lock(&sr_homefs_lock);
        if (is_read && (known = known_in(inode, round)) && !known->now.target)
            known->now.target = strdup(text);
    }
    return known && known->now.target && (*target = strdup(known->now.target)) ? 0 : SR_NOT_CACHED;
}

int sr_known_access(struct sr_inode *inode, int rights)
{
    unsigned bit = 1U << (rights & (R_OK | W_OK | X_OK));
    SR_LOCKED;
    struct sr_known *known = sr_known_of(inode);
    uint64_t round = current.number;
    if (!known)
        return SR_NOT_CACHED;
    if (known->now.asked_rights & bit)
        return known->now.granted_rights & bit ? 0 : -EACCES;
    pthread_mutex_unlock(&sr_homefs_lock);
    int result = sr_inode_access(inode, rights);
    pthread_mutex_lock(&sr_homefs_lock);
    if ((result == 0 || result == -EACCES) && (known = known_in(inode, round))) {
        known->now.asked_rights |= bit;
        known->now.granted_rights |= result == 0 ? bit : 0;
    }
    return result;
}
