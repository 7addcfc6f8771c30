/* Counts the ways in which the job may have heard from others. What the daemon learnt of home
 * before that may be older than what the job now expects, as when it has seen a flag or got a lock.
 * Call these with the daemon's lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sr_news {
    uint64_t answers;  /* that home gave about names: listings, misses, claims; and pauses */
    uint64_t messages; /* sockets and steps */
    uint64_t locks;    /* and stale files, which prove that something has changed */
    int64_t changed;   /* the latest ctime that the job has seen, and that was not its own doing */
};

extern struct sr_news sr_news;

/* A moment, taken before home is asked. */
struct sr_news_mark {
    struct sr_news news;
    int64_t home_time;
    int64_t ms;
};

struct sr_news_mark sr_news_mark(void);
void sr_news_see_change(int64_t ctime);

bool sr_has_seen_change_since(const struct sr_news_mark *mark);
/* Leaves out home's answers, which some programs get all the time. */
bool sr_has_heard_since(const struct sr_news_mark *mark);
bool sr_has_any_news_since(const struct sr_news_mark *mark);

/* Returns for how many seconds the kernel may keep a name or a status: so long, or not at all. */
double sr_grant_timeout(int64_t wanted_ms, int64_t now);
/* Without the lock. Waits until the kernel has nothing left that it may keep. A job that needs this
 * tends to do so again, so for a while it gets no more. */
void sr_await_timeouts(void);
