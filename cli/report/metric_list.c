/* Stores metrics with their labels, and prints them as JSON or in Prometheus's text format. */
#include "cli/report/metric_list.h"

#include "cli/output/table.h"
#include "lib/util/text.h"
#include "lib/util/utf8.h"

static cJSON *append_object(cJSON *list)
{
    SR_JSON cJSON *object = cJSON_CreateObject();
    return cJSON_AddItemToArray(list, object) ? SR_TAKE(object) : NULL;
}

void sr_metrics_begin(struct sr_metrics *metrics, const char *name, const char *help)
{
    if (!metrics->json) {
        metrics->json = cJSON_CreateObject();
        cJSON_AddArrayToObject(metrics->json, "metrics");
    }
    SR_FREE char *full_name = sr_format("sregion_%s", name);
    cJSON *metric = append_object(cJSON_GetObjectItem(metrics->json, "metrics"));
    bool ok = sr_json_put_text(metric, "name", full_name) && sr_json_put_text(metric, "help", help);
    metrics->samples = cJSON_AddArrayToObject(metric, "samples");
    metrics->out_of_memory |= !ok || !metrics->samples;
}

void sr_metrics_put(struct sr_metrics *metrics, double value, const char *const *labels)
{
    cJSON *sample = append_object(metrics->samples);
    cJSON *object = cJSON_AddObjectToObject(sample, "labels");
    metrics->out_of_memory |= !object || !cJSON_AddNumberToObject(sample, "value", value);
    for (; *labels; labels += 2) {
        /* One byte that is not UTF-8 would make node_exporter drop the whole file. */
        SR_FREE char *text = sr_utf8_fix(sr_printable(labels[1]));
        metrics->out_of_memory |= !sr_json_put_text(object, labels[0], text);
    }
}

static void print_sample(const char *name, const cJSON *sample)
{
    const cJSON *labels = sr_json_at(sample, "labels");
    const cJSON *label;
    fputs(name, stdout);
    cJSON_ArrayForEach (label, labels) {
        printf("%c%s=\"", label == labels->child ? '{' : ',', label->string);
        for (const char *c = label->valuestring; *c; c++)
            printf("%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
        fputs(label->next ? "\"" : "\"}", stdout);
    }
    printf(" %.15g\n", cJSON_GetNumberValue(sr_json_at(sample, "value")));
}

int sr_metrics_print_text(const struct sr_metrics *metrics, struct sr_error *err)
{
    if (metrics->out_of_memory)
        return sr_fail_memory(err);
    const cJSON *list = sr_json_at(metrics->json, "metrics");
    const cJSON *metric, *sample;
    cJSON_ArrayForEach (metric, list) {
        const char *name = sr_json_text(metric, "name");
        const cJSON *samples = sr_json_at(metric, "samples");
        printf("# HELP %s %s\n# TYPE %s gauge\n", name, sr_json_text(metric, "help"), name);
        cJSON_ArrayForEach (sample, samples)
            print_sample(name, sample);
    }
    return 0;
}

int sr_metrics_print_json(const struct sr_metrics *metrics, struct sr_error *err)
{
    return sr_print_json(metrics->out_of_memory ? NULL : metrics->json, err);
}

void sr_metrics_clear(struct sr_metrics *metrics)
{
    cJSON_Delete(SR_TAKE(metrics->json));
}
