/* A job's options, and Slurm's file of the jobs that nodes are started for. */
#include "lib/config/nodes.h"
#include "lib/job/options.h"
#include "lib/slurm/resume_file.h"
#include "plugin/submit/constraint.h"
#include "plugin/submit/placement.h"
#include "tests/fuzz/target.h"

/* As a user would write it. */
static char *list_text(const struct sr_strv *list)
{
    char *text = NULL;
    sr_strv_foreach (item, list) {
        SR_STRV struct sr_strv pieces = {0};
        CHECK(sr_strv_split(&pieces, item, ',') == 0);
        SR_FREE char *escaped = sr_strv_join(&pieces, "\\,");
        CHECK(escaped && sr_append(&text, "%s%s", text ? "," : "", escaped) == 0);
    }
    return text;
}

static void check_list_again(const char *name, const struct sr_options *options, size_t offset)
{
    struct sr_error err;
    SR_OPTIONS struct sr_options again = {0};
    const struct sr_strv *list = (const void *)((const char *)options + offset);
    if (!list->count)
        return;
    SR_FREE char *text = list_text(list);
    CHECK(sr_options_set(&again, name, text, &err) == 0);
    SR_FREE char *same = list_text((const void *)((const char *)&again + offset));
    CHECK_SAME(text, same);
}

static void check_option(const char *name, const char *text)
{
    struct sr_error err;
    SR_OPTIONS struct sr_options options = {0};
    if (sr_options_set(&options, name, text, &err) < 0) {
        CHECK(strstr(err.text, "--"));
        return;
    }
    check_list_again(name, &options, offsetof(struct sr_options, regions));
    check_list_again(name, &options, offsetof(struct sr_options, mounts));
    check_list_again(name, &options, offsetof(struct sr_options, stage_in));
    check_list_again(name, &options, offsetof(struct sr_options, stage_out));
    sr_strv_foreach (glob, &options.stage_out)
        CHECK(*glob != '/' && !sr_after_prefix(glob, "../") && !strstr(glob, "/../"));
}

/* Slurm reads from left to right, so the regions bind if they end the constraint, after an &. */
static void check_regions_bind(const char *constraint, const char *asked)
{
    SR_OPTIONS struct sr_options options = {0};
    SR_STRV struct sr_strv regions = {0};
    struct sr_error err;
    const char *last = strrchr(constraint, '&');
    const char *ours = last ? last + 1 : constraint;
    CHECK(!memchr(constraint, '[', ours - constraint));
    CHECK(sr_constraint_features(ours, &regions) == 0 && regions.count > 0);
    CHECK(regions.count == 1 || *ours == '[');
    CHECK(!asked || sr_options_set(&options, "region", asked, &err) == 0);
    sr_strv_foreach (region, &regions) {
        CHECK(sr_config_region(sample_config(), region));
        CHECK(!options.regions.count || sr_strv_has(&options.regions, region));
    }
}

/* Lines of NAME=VALUE: our options, and those of Slurm's that placement reads. */
void fuzz_options(char *text, size_t length)
{
    struct sr_error err;
    struct sr_submission job = {.partitions = "htc", .is_single_node = length % 2};
    const struct {
        const char *name;
        const char **field;
    } fields[] = {
        {"partition", &job.partitions},
        {"region", &job.region},
        {"mount", &job.mount},
        {"stage-in", &job.stage_in},
        {"absent", &job.absent_inputs},
        {"groups", &job.groups},
        {"constraint", &job.constraint},
        {"prefer", &job.prefer},
        {"nodelist", &job.required_nodes},
        {"exclude", &job.excluded_nodes},
    };
    for (char *value; (value = strsep(&text, "\n"));) {
        const char *name = strsep(&value, "=");
        if (value)
            check_option(name, value);
        for (size_t i = 0; value && i < SR_COUNT(fields); i++)
            if (sr_equal(name, fields[i].name))
                *fields[i].field = value;
    }
    SR_PLACEMENT struct sr_placement placement = {0};
    if (sr_place(sample_config(), &job, &placement, &err) < 0)
        return;
    if (placement.constraint)
        check_regions_bind(placement.constraint, job.region);
    if (placement.prefer)
        check_regions_bind(placement.prefer, job.region);
}

void fuzz_resume_file(char *text, size_t length)
{
    struct sr_error err = {""};
    SR_STRV struct sr_strv names = {0};
    (void)length;
    CHECK(sr_resume_file_wide_nodes(text, &names, &err) == 0 || *err.text);
    sr_strv_foreach (name, &names) {
        struct sr_node node;
        if (sr_node_find(sample_config(), name, &node))
            CHECK(node.number > 0 && sr_after_prefix(name, node.pool->section.name));
    }
}
