/* Collects the findings of sregion check and sregion setup, and prints them as a table or as JSON.
 * */
#include "cli/output/findings.h"

#include "cli/output/table.h"
#include "lib/util/grow.h"
#include "lib/util/text.h"

static const char *const verdict_names[] = {"ok", "todo", "done", "warning", "failed", "skipped"};

void sr_findings_clear(struct sr_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].topic);
        free(findings->items[i].subject);
        free(findings->items[i].detail);
        free(findings->items[i].fix);
    }
    free(findings->items);
    *findings = (struct sr_findings){0};
}

struct sr_subject sr_subject(struct sr_findings *findings, const char *topic,
                             const char *subject_format, ...)
{
    struct sr_subject subject = {.findings = findings, .topic = topic};
    va_list args;
    va_start(args, subject_format);
    vsnprintf(subject.name, sizeof(subject.name), subject_format, args);
    va_end(args);
    return subject;
}

void sr_find(const struct sr_subject *subject, enum sr_verdict verdict, const char *format, ...)
{
    struct sr_findings *findings = subject->findings;
    va_list args;
    va_start(args, format);
    SR_FREE char *detail = sr_vformat(format, args);
    va_end(args);
    SR_FREE char *topic = strdup(subject->topic);
    SR_FREE char *name = strdup(subject->name);
    struct sr_finding *finding = detail && topic && name ? SR_GROW(findings) : NULL;
    findings->out_of_memory |= !finding;
    if (finding)
        *finding =
            (struct sr_finding){verdict, SR_TAKE(topic), SR_TAKE(name), SR_TAKE(detail), NULL};
}

void sr_advise(const struct sr_subject *subject, const char *format, ...)
{
    struct sr_findings *findings = subject->findings;
    if (findings->out_of_memory)
        return;
    struct sr_finding *last = &findings->items[findings->count - 1];
    va_list args;
    va_start(args, format);
    free(last->fix);
    last->fix = sr_vformat(format, args);
    va_end(args);
    findings->out_of_memory = !last->fix;
}

void sr_find_message(const struct sr_subject *subject, enum sr_verdict verdict, const char *message,
                     const char *fix)
{
    size_t length = strlen(message);
    for (const char *at = message; (at = strstr(at, "; ")); at++) {
        length = at - message;
        fix = at + strlen("; ");
    }
    sr_find(subject, verdict, "%.*s", (int)length, message);
    sr_advise(subject, "%s", fix);
}

void sr_find_outcome(const struct sr_subject *subject, enum sr_verdict verdict,
                     const struct sr_outcome *outcome, const char *fix)
{
    if (outcome->failure == SR_FAILURE_TRANSIENT)
        fix = "try again, and if it stays, see that this host can reach the endpoints in [azure]";
    sr_find_message(subject, verdict, outcome->error.text, fix);
}

size_t sr_findings_count(const struct sr_findings *findings, enum sr_verdict verdict)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->count; i++)
        count += findings->items[i].verdict == verdict;
    return count;
}

cJSON *sr_findings_to_json(const struct sr_findings *findings)
{
    SR_JSON cJSON *array = findings->out_of_memory ? NULL : cJSON_CreateArray();
    for (size_t i = 0; array && i < findings->count; i++) {
        const struct sr_finding *finding = &findings->items[i];
        cJSON *item = cJSON_CreateObject();
        if (!cJSON_AddItemToArray(array, item) ||
            !sr_json_put_text(item, "status", verdict_names[finding->verdict]) ||
            !sr_json_put_text(item, "topic", finding->topic) ||
            !sr_json_put_text(item, "subject", finding->subject) ||
            !sr_json_put_text(item, "detail", finding->detail) ||
            !sr_json_put(item, "fix",
                         finding->fix ? cJSON_CreateString(finding->fix) : cJSON_CreateNull()))
            return NULL;
    }
    return SR_TAKE(array);
}

void sr_findings_add_json(struct sr_findings *findings, const cJSON *array)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, array) {
        const struct sr_subject subject = sr_subject(findings, sr_json_text(item, "topic") ?: "",
                                                     "%s", sr_json_text(item, "subject") ?: "");
        enum sr_verdict verdict = SR_VERDICT_FAILED;
        for (size_t i = 0; i < SR_COUNT(verdict_names); i++)
            if (sr_json_is(item, "status", verdict_names[i]))
                verdict = i;
        sr_find(&subject, verdict, "%s", sr_json_text(item, "detail") ?: "");
        if (sr_json_text(item, "fix"))
            sr_advise(&subject, "%s", sr_json_text(item, "fix"));
    }
}

void sr_findings_add(struct sr_findings *findings, const struct sr_findings *more)
{
    SR_JSON cJSON *array = sr_findings_to_json(more);
    findings->out_of_memory |= !array;
    sr_findings_add_json(findings, array);
}

int sr_findings_print(const struct sr_findings *findings, struct sr_error *err)
{
    SR_TABLE struct sr_table table = {.headings = "STATUS TOPIC SUBJECT DETAIL",
                                      .out_of_memory = findings->out_of_memory};
    for (size_t i = 0; i < findings->count; i++) {
        const struct sr_finding *finding = &findings->items[i];
        bool stands_out = finding->verdict == SR_VERDICT_FAILED;
        sr_table_add(&table, "%s", stands_out ? "FAILED" : verdict_names[finding->verdict]);
        sr_table_add(&table, "%s", finding->topic);
        sr_table_add(&table, "%s", finding->subject);
        sr_table_add(&table, "%s", finding->detail);
        if (finding->fix)
            sr_table_note(&table, "Fix: %s", finding->fix);
    }
    return sr_table_print(&table, stdout, err);
}
