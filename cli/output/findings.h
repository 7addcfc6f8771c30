/* What sregion check and sregion setup report: a verdict on each thing, and how to fix it. */
#pragma once

#include "lib/cloud/outcome.h"
#include "lib/util/json.h"

enum sr_verdict {
    SR_VERDICT_OK,
    SR_VERDICT_TODO, /* sregion setup --apply would do it */
    SR_VERDICT_DONE,
    SR_VERDICT_WARNING,
    SR_VERDICT_FAILED,
    SR_VERDICT_SKIPPED,
};

struct sr_finding {
    enum sr_verdict verdict;
    char *topic;
    char *subject;
    char *detail;
    char *fix; /* or NULL */
};

/* All zeroes is the empty list. Adding cannot fail; printing reports a lack of memory. */
struct sr_findings {
    struct sr_finding *items;
    size_t count;
    bool out_of_memory;
};

void sr_findings_clear(struct sr_findings *findings);
#define SR_FINDINGS SR_CLEANUP(sr_findings_clear)

/* What the next findings are about. */
struct sr_subject {
    struct sr_findings *findings;
    const char *topic;
    char name[160];
};

struct sr_subject sr_subject(struct sr_findings *findings, const char *topic,
                             const char *subject_format, ...) SR_PRINTF(3);

void sr_find(const struct sr_subject *subject, enum sr_verdict verdict, const char *format, ...)
    SR_PRINTF(3);
/* Sets the fix of the finding that was just added. */
void sr_advise(const struct sr_subject *subject, const char *format, ...) SR_PRINTF(2);

/* From a message of the form "CAUSE; FIX". `fix` serves where it names none. */
void sr_find_message(const struct sr_subject *subject, enum sr_verdict verdict, const char *message,
                     const char *fix);
void sr_find_outcome(const struct sr_subject *subject, enum sr_verdict verdict,
                     const struct sr_outcome *outcome, const char *fix);

void sr_findings_add(struct sr_findings *findings, const struct sr_findings *more);

size_t sr_findings_count(const struct sr_findings *findings, enum sr_verdict verdict);

/* An array; NULL without memory. */
cJSON *sr_findings_to_json(const struct sr_findings *findings);
void sr_findings_add_json(struct sr_findings *findings, const cJSON *array);

/* A table on standard output. */
int sr_findings_print(const struct sr_findings *findings, struct sr_error *err);
