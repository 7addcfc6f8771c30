#include "plugin/submit/history.h"

#include <slurm/spank.h>

#include "lib/cost/prices.h"
#include "lib/slurm/daemon.h"
#include "lib/slurm/event.h"
#include "lib/state/history.h"
#include "lib/state/topic.h"
#include "lib/util/text.h"
#include "plugin/submit/clerk.h"
#include "plugin/submit/config_cache.h"
#include "plugin/submit/request.h"

enum {
    MAX_FIELDS = 16,
    MAX_FIELD_BYTES = 16 << 10,
    MAX_TICKET_BYTES = 64,
    MAX_ANSWER_BYTES = 2 << 20,
};

static struct sr_config_cache cache; /* the clerk's own */

/* The first of a name counts, so the sender cannot stand in for the fields that we add. */
static const char *field(const struct sr_errand *errand, const char *prefix)
{
    sr_strv_foreach (entry, &errand->fields)
        if (sr_after_prefix(entry, prefix))
            return entry + strlen(prefix);
    return NULL;
}

static int64_t number(const struct sr_errand *errand, const char *prefix)
{
    return strtoll(field(errand, prefix) ?: "0", NULL, 10);
}

static struct sr_event event_of(const struct sr_errand *errand)
{
    return (struct sr_event){
        .time = errand->time,
        .kind = field(errand, "kind=") ?: "",
        .job = number(errand, "job="),
        .has_uid = field(errand, "uid="),
        .uid = number(errand, "uid="),
        .node = field(errand, "node="),
        .pool = field(errand, "pool="),
        .region = field(errand, "region="),
        .text = field(errand, "text="),
        .took_ms = number(errand, "took_ms="),
    };
}

static const struct sr_config *config_for(const struct sr_errand *errand, struct sr_error *err)
{
    sr_config_cache_refresh(&cache, field(errand, "config="), field(errand, "slurm_conf="));
    if (!cache.config)
        *err = cache.problem;
    return cache.config;
}

static void log_instead(const struct sr_errand *errand, const char *cause)
{
    const struct sr_event event = event_of(errand);
    SR_FREE char *text = sr_printable(event.text ?: "");
    slurm_error("sregion: cannot record an event: %s; it was, for job %u: %s (%s)", cause,
                event.job, text ?: "", event.kind);
}

static void record(struct sr_errand *errand)
{
    struct sr_error err;
    const struct sr_config *config = config_for(errand, &err);
    const struct sr_event event = event_of(errand);
    errand->result = SR_EVENT_RECORDED;
    if (config && sr_history_add(config->cluster.state_dir, &event, &err) == 0)
        return;
    errand->result = ESLURM_WRITING_TO_FILE;
    log_instead(errand, err.text);
}

static int add_price(const struct sr_prices *prices, const struct sr_pool *pool, const char *region,
                     struct sr_strv *lines)
{
    struct sr_price price = sr_price_of(prices, pool, region);
    SR_FREE char *amount = sr_format("%.9g", price.per_hour);
    const struct sr_event event = {
        .kind = SR_TOPIC_PRICES, .pool = pool->section.name, .region = region, .text = amount};
    return price.source ? sr_strv_take(lines, sr_event_to_line(&event)) : 0;
}

static int add_prices(const struct sr_config *config, struct sr_strv *lines, struct sr_error *err)
{
    SR_PRICES struct sr_prices prices = {0};
    sr_prices_load(config, &prices);
    for (size_t i = 0; i < config->pool_count; i++)
        sr_strv_foreach (region, &config->pools[i].regions)
            if (add_price(&prices, &config->pools[i], region, lines) < 0)
                return sr_fail_memory(err);
    return 0;
}

static int read_topics(const struct sr_errand *errand, struct sr_strv *lines, struct sr_error *err)
{
    SR_STRV struct sr_strv topics = {0};
    const struct sr_config *config = config_for(errand, err);
    const struct sr_reader reader = {errand->sender, number(errand, "is_admin="),
                                     number(errand, "latest=")};
    if (!config)
        return -1;
    if (sr_strv_split(&topics, field(errand, "topics=") ?: "", ',') < 0)
        return sr_fail_memory(err);
    if (topics.count > SR_TOPICS_AT_ONCE)
        return sr_fail(err, "a question may have %d topics", SR_TOPICS_AT_ONCE);
    size_t counted = 0, bytes = 0;
    sr_strv_foreach (topic, &topics) {
        if (sr_equal(topic, SR_TOPIC_PRICES)
                ? add_prices(config, lines, err) < 0
                : sr_topic_read(config->cluster.state_dir, topic, reader, lines, err) < 0)
            return -1;
        while (counted < lines->count)
            bytes += strlen(lines->items[counted++]);
        if (bytes > MAX_ANSWER_BYTES)
            return sr_fail(err, "the answer has more than %d bytes", MAX_ANSWER_BYTES);
    }
    return 0;
}

static void answer(struct sr_errand *errand)
{
    struct sr_error err;
    SR_STRV struct sr_strv lines = {0};
    if (read_topics(errand, &lines, &err) < 0) {
        errand->result = SR_EVENT_UNANSWERED;
        errand->answer = sr_printable(err.text);
        return;
    }
    errand->result = SR_EVENT_RECORDED;
    errand->answer = sr_strv_join(&lines, "\n" SR_ANSWER_MARK);
}

bool sr_history_is_meant(const job_desc_msg_t *job)
{
    return sr_request_value(job, SR_EVENT_PREFIX "kind=") ||
           sr_request_value(job, SR_EVENT_PREFIX "topics=");
}

static int copy_fields(const job_desc_msg_t *job, const char *config_path, struct sr_errand *errand)
{
    bool is_admin = errand->sender == 0 || errand->sender == slurm_conf.slurm_user_id;
    if (job->spank_job_env_size > MAX_FIELDS || !config_path ||
        sr_strv_take(&errand->fields, sr_format("config=%s", config_path)) < 0 ||
        sr_strv_take(&errand->fields, sr_format("slurm_conf=%s", slurm_conf.slurm_conf)) < 0 ||
        sr_strv_take(&errand->fields, sr_format("is_admin=%d", is_admin)) < 0)
        return -1;
    for (uint32_t i = 0; i < job->spank_job_env_size; i++) {
        const char *entry = strstr(job->spank_job_env[i], SR_EVENT_PREFIX);
        if (entry && sr_strv_take(&errand->fields,
                                  strndup(entry + strlen(SR_EVENT_PREFIX), MAX_FIELD_BYTES)) < 0)
            return -1;
    }
    return 0;
}

/* Munge vouches for the sender. */
int sr_history_serve(const job_desc_msg_t *job, uint32_t sender, const char *config_path,
                     char **message)
{
    SR_ERRAND struct sr_errand errand = {.sender = sender, .time = time(NULL)};
    const char *ticket = sr_request_value(job, SR_EVENT_PREFIX "ticket=");
    bool is_event = sr_request_value(job, SR_EVENT_PREFIX "kind=");
    if (is_event && sender != 0)
        return ESLURM_ACCESS_DENIED;
    if ((ticket && strlen(ticket) > MAX_TICKET_BYTES) || copy_fields(job, config_path, &errand) < 0)
        return SR_EVENT_UNANSWERED;
    enum sr_errand_state state = sr_clerk_hand_in(is_event ? record : answer, ticket, &errand);
    if (message && errand.answer && *errand.answer)
        slurm_xstrfmtcat(message, "\n" SR_ANSWER_MARK "%s", errand.answer);
    if (state == SR_ERRAND_DONE)
        return errand.result;
    if (ticket)
        return SR_EVENT_NOT_YET;
    if (is_event && state == SR_ERRAND_REFUSED)
        log_instead(&errand, "too many are waiting for the disk of state_dir");
    return is_event ? SR_EVENT_RECORDED : SR_EVENT_UNANSWERED;
}

void sr_history_stop(void)
{
    sr_clerk_stop();
    sr_config_cache_clear(&cache);
}
