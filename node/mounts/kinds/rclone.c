/* The rclone kind of mount: its command line, and the reading of its cache. rclone uploads a
 * file some time after its close(), so the cache may have files that exist nowhere else. */
#include <ctype.h>
#include <fts.h>
#include <inttypes.h>
#include <sys/wait.h>

#include "lib/util/file.h"
#include "lib/util/json.h"
#include "lib/util/text.h"
#include "node/mounts/kinds/fuse.h"
#include "node/process/bounded.h"

enum { MAX_NOTE_BYTES = 16 << 20 };

SR_DEFINE_CLEANUP(walk_closep, FTS *, fts_close)

struct trial {
    const char *source;
    const struct sr_recipe *recipe;
};

/* Turns --a-b=c into RCLONE_A_B=c, which a command that lacks that flag passes over. */
static char *as_variable(const char *flag)
{
    char *variable = sr_format("RCLONE_%s%s", flag, strchr(flag, '=') ? "" : "=true");
    for (char *c = variable; c && *c != '='; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    return variable;
}

static int run_trial(const void *context, struct sr_error *err)
{
    const struct trial *trial = context;
    const char *argv[] = {"rclone", "lsjson",      "--stat", "--retries=1", "--low-level-retries=3",
                          "--",     trial->source, NULL};
    sr_strv_foreach (variable, &trial->recipe->environment)
        putenv(variable);
    sr_strv_foreach (word, &trial->recipe->argv) {
        char *variable = sr_after_prefix(word, "--") ? as_variable(word + 2) : NULL;
        if (variable)
            putenv(variable);
    }
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[0], (char *const *)argv);
        _exit(1);
    }
    int status = -1;
    if (child > 0)
        waitpid(child, &status, 0);
    return status == 0 ? 0 : sr_fail(err, "rclone failed");
}

/* rclone mounts without asking the server, and shows a wrong path as an empty directory. */
static int try_source(const struct sr_share_spec *spec, struct sr_recipe *recipe,
                      struct sr_error *err)
{
    const struct trial trial = {spec->source, recipe};
    SR_FREE char *messages = NULL;
    int result =
        sr_run_bounded((struct sr_bounded){run_trial, &trial, spec->deadline}, &messages, err);
    if (result == 0)
        return 0;
    sr_share_redact(spec->share, messages);
    sr_share_diagnose(spec->share, messages, result == SR_TIMED_OUT, err);
    recipe->messages = messages && *messages ? SR_TAKE(messages) : NULL;
    return -1;
}

static int add_identity(const struct sr_share_spec *spec, struct sr_recipe *recipe)
{
    const char *identity = spec->share->config->node.identity;
    if (spec->login != SR_LOGIN_IDENTITY)
        return 0;
    if (sr_fuse_add(recipe, "--azureblob-use-msi") < 0)
        return -1;
    return identity ? sr_fuse_add(recipe, "--azureblob-msi-mi-res-id=%s", identity) : 0;
}

int sr_make_rclone(const struct sr_share_spec *spec, struct sr_recipe *recipe, struct sr_error *err)
{
    const struct sr_share *share = spec->share;
    /* A copy, since rclone writes fresh tokens to it. */
    SR_FREE char *config = sr_spec_write_file(spec, "rclone.conf", spec->secret ?: "", err);
    if (!config)
        return -1;
    if (sr_fuse_begin(spec, "mount", recipe) < 0 || add_identity(spec, recipe) < 0 ||
        sr_fuse_add(recipe, "--config=%s", config) < 0 ||
        sr_fuse_add(recipe, "--devname=%s", share->mount->section.name) < 0 ||
        sr_fuse_add(recipe, "--allow-other") < 0 ||
        sr_fuse_add(recipe, "--uid=%u", share->uid) < 0 ||
        sr_fuse_add(recipe, "--gid=%u", share->gid) < 0 ||
        sr_fuse_add(recipe, "--cache-dir=%s", share->cache_dir) < 0 ||
        sr_fuse_add(recipe, "--vfs-cache-max-size=%" PRId64 "M", sr_fuse_cache_mib(spec)) < 0 ||
        (share->read_only && sr_fuse_add(recipe, "--read-only") < 0) ||
        sr_fuse_add(recipe, "%s", spec->source) < 0 || sr_fuse_add(recipe, "%s", share->target) < 0)
        return sr_fail_memory(err);
    return try_source(spec, recipe, err);
}

/* rclone rewrites a note in place, so one that cannot be read may well be a dirty file's. */
static bool is_unsent(const char *note)
{
    struct sr_error ignored;
    SR_FREE char *text = sr_file_read(note, MAX_NOTE_BYTES, NULL, &ignored);
    if (!text)
        return errno != ENOENT;
    SR_JSON cJSON *json = cJSON_Parse(text);
    return !cJSON_IsFalse(sr_json_at(json, "Dirty"));
}

/* Each file in vfs has a note of the same name in vfsMeta. */
int sr_share_list_unsent(const struct sr_share *share, struct sr_strv *paths, struct sr_error *err)
{
    if (!sr_equal(share->mount->type, "rclone"))
        return 0;
    SR_FREE char *notes = sr_format("%s/vfsMeta", share->cache_dir);
    SR_CLEANUP(walk_closep)
    FTS *walk = notes ? fts_open((char *[]){notes, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
    if (!walk)
        return sr_fail(err, "cannot read the cache \"%s\": %m", share->cache_dir);
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        int info = entry->fts_info;
        if ((info == FTS_DNR || info == FTS_ERR || info == FTS_NS) && entry->fts_errno != ENOENT)
            return sr_fail(err, "cannot read \"%s\": %s", entry->fts_path,
                           strerror(entry->fts_errno));
        if (info == FTS_F && is_unsent(entry->fts_path) &&
            sr_strv_take(paths, sr_format("%s/vfs%s", share->cache_dir,
                                          entry->fts_path + strlen(notes))) < 0)
            return sr_fail_memory(err);
    }
    return 0;
}

/* Rs lists the parts that are in the cache, in order, as {"Pos": 0, "Size": 9}; or is null. While
 * a file is open its note lags behind, but what lies past the note's Size is the job's own. */
bool sr_share_cached_is_whole(const struct sr_share *share, const char *path)
{
    struct sr_error ignored;
    SR_FREE char *note = sr_format("%s/vfsMeta%s", share->cache_dir,
                                   path + strlen(share->cache_dir) + strlen("/vfs"));
    SR_FREE char *text = note ? sr_file_read(note, MAX_NOTE_BYTES, NULL, &ignored) : NULL;
    SR_JSON cJSON *json = text ? cJSON_Parse(text) : NULL;
    const cJSON *size = sr_json_at(json, "Size"), *ranges = sr_json_at(json, "Rs"), *range;
    double covered = 0;
    cJSON_ArrayForEach (range, ranges) {
        double start = cJSON_GetNumberValue(sr_json_at(range, "Pos"));
        double end = start + cJSON_GetNumberValue(sr_json_at(range, "Size"));
        if (start <= covered && end > covered)
            covered = end;
    }
    return cJSON_IsNumber(size) && covered >= size->valuedouble;
}

/* The path is CACHE/vfs/REMOTE/ROOT/NAME. Behind an alias, ROOT is not the source's. */
const char *sr_share_name_of_cached(const struct sr_share *share, const char *path)
{
    const char *remote = path + strlen(share->cache_dir) + strlen("/vfs/");
    const char *below = strchr(remote, '/');
    const char *source = sr_share_spec_of(share).source ?: "";
    const char *root = strrchr(source, ':') ? strrchr(source, ':') + 1 : source;
    root += strspn(root, "/");
    size_t length = strlen(root);
    while (length > 0 && root[length - 1] == '/')
        length--;
    below = below ? below + 1 : remote;
    return strncmp(below, root, length) == 0 && below[length] == '/' ? below + length + 1 : below;
}
