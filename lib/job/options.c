/* The table of sregion's job options, with a parser for each that checks the user's text. */
#include "lib/job/options.h"

#include <strings.h>

#include "lib/util/text.h"
#include "lib/util/units.h"

static int refuse_empty_item(const struct sr_strv *items, struct sr_error *err)
{
    return sr_strv_has(items, "") ? sr_fail(err, "an item of the list is empty") : 0;
}

static int split_items(const char *text, struct sr_strv *items, struct sr_error *err)
{
    if (sr_strv_split(items, text, ',') < 0)
        return sr_fail_memory(err);
    return refuse_empty_item(items, err);
}

static int parse_region(struct sr_options *options, const char *text, struct sr_error *err)
{
    SR_STRV struct sr_strv items = {0};
    sr_strv_clear(&options->regions);
    options->has_region = true;
    if (split_items(text, &items, err) < 0)
        return -1;
    sr_strv_foreach (item, &items) {
        sr_region_normalize(item);
        options->wants_cheapest = sr_equal(item, "cheapest");
        if (options->wants_cheapest || sr_equal(item, "any"))
            return items.count == 1 ? 0 : sr_fail(err, "\"%s\" cannot be part of a list", item);
        if (sr_strv_add_unique(&options->regions, item) < 0)
            return sr_fail_memory(err);
    }
    return 0;
}

static int parse_workdir_mode(struct sr_options *options, const char *text, struct sr_error *err)
{
    SR_FREE char *known = NULL;
    for (int mode = 0; mode < SR_WORKDIR_MODE_COUNT; mode++) {
        if (strcasecmp(text, sr_workdir_mode_names[mode]) == 0) {
            options->workdir_mode = mode;
            options->has_workdir_mode = true;
            return 0;
        }
        const char *separator = mode == SR_WORKDIR_MODE_COUNT - 1 ? " and " : ", ";
        if (sr_append(&known, "%s%s", mode ? separator : "", sr_workdir_mode_names[mode]) < 0)
            return sr_fail_memory(err);
    }
    return sr_fail(err, "the modes are %s", known);
}

/* A comma after a backslash is part of a path. Any other backslash stands for itself. */
static int parse_stage_in(struct sr_options *options, const char *text, struct sr_error *err)
{
    SR_STRV struct sr_strv pieces = {0};
    SR_FREE char *path = NULL;
    sr_strv_clear(&options->stage_in);
    if (sr_strv_split(&pieces, text, ',') < 0)
        return sr_fail_memory(err);
    for (size_t i = 0; i < pieces.count; i++) {
        char *piece = pieces.items[i], *backslash = strrchr(piece, '\\');
        bool goes_on = backslash && !backslash[1] && i + 1 < pieces.count;
        if (goes_on)
            *backslash = ',';
        if (sr_append(&path, "%s", piece) < 0 ||
            (!goes_on && sr_strv_take(&options->stage_in, SR_TAKE(path)) < 0))
            return sr_fail_memory(err);
    }
    return refuse_empty_item(&options->stage_in, err);
}

static int parse_mount(struct sr_options *options, const char *text, struct sr_error *err)
{
    sr_strv_clear(&options->mounts);
    if (split_items(text, &options->mounts, err) < 0)
        return -1;
    if (options->mounts.count > SR_MAX_JOB_MOUNTS)
        return sr_fail(err, "a job can have %d mounts at most", SR_MAX_JOB_MOUNTS);
    sr_strv_foreach (item, &options->mounts)
        sr_lowercase(item);
    sr_strv_foreach (item, &options->mounts) {
        const char *colon = strchr(item, ':');
        if (colon == item || (colon && !sr_equal(colon, ":ro")))
            return sr_fail(err, "\"%.200s\" is neither NAME nor NAME:ro", item);
        SR_FREE char *name = colon ? strndup(item, colon - item) : NULL;
        if (name && sr_strv_has(&options->mounts, name))
            return sr_fail(err, "\"%.200s\" is listed both with and without :ro", name);
    }
    return 0;
}

/* fnmatch takes these for plain characters, and the pattern would quietly match nothing. */
static int check_glob_syntax(const char *glob, struct sr_error *err)
{
    for (const char *c = glob; *c; c++) {
        if (*c == '\\' && !*++c)
            return sr_fail(err, "\"%s\" ends with a backslash", glob);
        else if (*c == '[' && (c == glob || c[-1] != '\\') && (!c[1] || !strchr(c + 2, ']')))
            return sr_fail(err, "\"%s\" has a [ without a ]", glob);
        else if (*c == '{' && (c == glob || c[-1] != '\\'))
            return sr_fail(err, "\"%s\" has braces; list each pattern, with commas between", glob);
    }
    return 0;
}

static int check_glob(const char *glob, struct sr_error *err)
{
    SR_STRV struct sr_strv parts = {0};
    if (sr_strv_split(&parts, glob, '/') < 0)
        return sr_fail_memory(err);
    if (*glob == '/' || *glob == '~' || sr_strv_has(&parts, ".."))
        return sr_fail(err, "\"%s\" must be relative to the working directory, and inside it",
                       glob);
    return check_glob_syntax(glob, err);
}

static int parse_stage_out(struct sr_options *options, const char *text, struct sr_error *err)
{
    sr_strv_clear(&options->stage_out);
    options->has_stage_out = true;
    if (strcasecmp(text, "none") == 0)
        return 0;
    if (split_items(text, &options->stage_out, err) < 0)
        return -1;
    sr_strv_foreach (glob, &options->stage_out)
        if (check_glob(glob, err) < 0)
            return -1;
    return 0;
}

static int parse_interval(struct sr_options *options, const char *text, struct sr_error *err)
{
    if (sr_parse_duration(text, &options->stage_out_interval, err) < 0)
        return -1;
    if (options->stage_out_interval < 1 || options->stage_out_interval > INT32_MAX)
        return sr_fail(err, "the interval must be at least 1s, and less than 68 years");
    return 0;
}

const struct sr_option sr_option_table[SR_OPTION_COUNT] = {
    {"region", "R[,R...]|any|cheapest", "Azure regions where the job may run, best first.",
     parse_region},
    {"workdir-mode", "MODE",
     "auto, cached (as at home, with new files on local disk first), shared (no local disk), "
     "overlay (a private view of the usual directory) or scratch (an empty local directory).",
     parse_workdir_mode},
    {"mount", "NAME[:ro][,...]", "Shares that the job finds under $SREGION_MOUNTS/NAME.",
     parse_mount},
    {"stage-in", "PATH[,...]",
     "Copy these to local disk before the job starts. NAME:PATH copies from a mount.",
     parse_stage_in},
    {"stage-out", "GLOB[,...]|none", "Send only these home. Slurm's output files always go.",
     parse_stage_out},
    {"stage-out-interval", "TIME", "Also send changed files home this often, such as 30m.",
     parse_interval},
};

int sr_options_set(struct sr_options *options, const char *name, const char *text,
                   struct sr_error *err)
{
    if (strlen(text) > SR_MAX_OPTION_BYTES)
        return sr_fail(err, "--%s is longer than %d bytes", name, SR_MAX_OPTION_BYTES);
    for (size_t i = 0; i < SR_OPTION_COUNT; i++)
        if (sr_equal(sr_option_table[i].name, name))
            return sr_option_table[i].parse(options, text, err) < 0
                       ? sr_fail_within(err, "--%s=%.200s", name, text)
                       : 0;
    return sr_fail(err, "there is no option --%s", name);
}

void sr_options_clear(struct sr_options *options)
{
    sr_strv_clear(&options->regions);
    sr_strv_clear(&options->mounts);
    sr_strv_clear(&options->stage_in);
    sr_strv_clear(&options->stage_out);
}
