/* The counts of news.h, and comparisons with them. */
#include "node/homefs/news.h"

#include <sys/param.h>

#include "lib/util/clock.h"
#include "node/homefs/home.h"

enum { WITHOUT_TIMEOUTS_MS = 5000, KERNEL_TICKS_MS = 20 };

struct sr_news sr_news;

static int64_t granted_until_ms, refused_until_ms;

struct sr_news_mark sr_news_mark(void)
{
    return (struct sr_news_mark){sr_news, sr_home_now(), sr_now_ms()};
}

/* The estimate of home's clock has been moved up to any time that can be believed. */
void sr_news_see_change(int64_t ctime)
{
    if (ctime > sr_news.changed && ctime <= sr_home_now())
        sr_news.changed = ctime;
}

bool sr_has_seen_change_since(const struct sr_news_mark *mark)
{
    return sr_news.changed != mark->news.changed && sr_news.changed >= mark->home_time;
}

bool sr_has_heard_since(const struct sr_news_mark *mark)
{
    return sr_news.messages != mark->news.messages || sr_news.locks != mark->news.locks ||
           sr_has_seen_change_since(mark);
}

bool sr_has_any_news_since(const struct sr_news_mark *mark)
{
    return sr_news.answers != mark->news.answers || sr_has_heard_since(mark);
}

double sr_grant_timeout(int64_t wanted_ms, int64_t now)
{
    if (now < refused_until_ms)
        return 0;
    granted_until_ms = MAX(granted_until_ms, now + wanted_ms + KERNEL_TICKS_MS);
    return (double)wanted_ms / 1000;
}

void sr_await_timeouts(void)
{
    pthread_mutex_lock(&sr_homefs_lock);
    int64_t left_ms = granted_until_ms - sr_now_ms();
    refused_until_ms = sr_now_ms() + WITHOUT_TIMEOUTS_MS;
    pthread_mutex_unlock(&sr_homefs_lock);
    if (left_ms > 0)
        sr_sleep_ms(left_ms);
}
