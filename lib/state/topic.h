/* Recent events by what they are about. So that a question costs little, each topic lies in one of
 * many small logbooks, in "topics" in the state directory. */
#pragma once

#include "lib/state/event.h"
#include "lib/util/error.h"
#include "lib/util/strv.h"

/* Formats of topics. */
#define SR_TOPIC_JOB "job %u"
#define SR_TOPIC_NODE "node %s"
#define SR_TOPIC_PLACE "pool %s %s"    /* a pool, and a region */
#define SR_TOPIC_STARTS "starts %s %s" /* the same */

/* No logbook has this. Its answer is an event of this kind for each price that is known. */
#define SR_TOPIC_PRICES "price"

enum {
    SR_TOPIC_FILE_BYTES = 128 << 10,
    SR_TOPIC_EVENTS = 200, /* the most that a reading gives */
};

/* Under its job, else its node, else its pool and region. A job's wait for new nodes also goes
 * under the starts there, with nothing that tells of the job. */
int sr_topics_add(const char *directory, const struct sr_event *event, struct sr_error *err);

struct sr_reader {
    uid_t uid;
    bool is_admin; /* else it sees no event of another user's job */
    size_t latest; /* how many it wants */
};

/* Adds the latest events as lines (event_json.h), oldest first. */
int sr_topic_read(const char *directory, const char *topic, struct sr_reader reader,
                  struct sr_strv *lines, struct sr_error *err);
