/* The counts of news.h, and comparisons with them. */
#include "node/homefs/news.h"

#include "lib/util/clock.h"
#include "node/homefs/home.h"

struct sr_news sr_news;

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

bool sr_has_any_news_since(const struct sr_news_mark *mark)
{
    return sr_news.answers != mark->news.answers || sr_news.messages != mark->news.messages ||
           sr_news.locks != mark->news.locks || sr_has_seen_change_since(mark);
}
