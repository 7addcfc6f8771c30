/* Reads slurm.conf and its includes into lines, and finds keys' values in them. */
#include "lib/slurm/conf_file.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <strings.h>
#include <sys/stat.h>

#include "lib/slurm/version.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

#define BLANKS " \t"

enum { MAX_INCLUDE_DEPTH = 16, MAX_FILES = 1000 };

struct reading {
    const char *top; /* the file that relative names start at; NULL: the one that has them */
    const char *skipped;
    bool is_alone;
    struct sr_strv *lines;
    int depth;
    int files;
    struct sr_error *err;
};

const char *sr_slurm_conf_path(void)
{
    const char *path = getenv("SLURM_CONF");
    return path && *path ? path : SR_SLURM_CONF;
}

char *sr_path_beside(const char *path, const char *name)
{
    const char *slash = *name == '/' ? NULL : strrchr(path, '/');
    return sr_format("%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

char *sr_slurm_conf_beside(const char *name)
{
    return sr_path_beside(sr_slurm_conf_path(), name);
}

const char *sr_slurm_conf_included(const char *line)
{
    size_t length = strcspn(line, BLANKS);
    if (length != strlen("include") || strncasecmp(line, "include", length) != 0)
        return NULL;
    return line + length + strspn(line + length, BLANKS);
}

bool sr_slurm_conf_includes(const char *line, const char *name)
{
    const char *path = sr_slurm_conf_included(line);
    return path && sr_equal(basename(path), name);
}

/* Cuts off the comment, and a backslash that continues the line. Returns whether there was one. */
static bool trim_line(char *line)
{
    char *end = line;
    while (*end && (*end != '#' || (end > line && end[-1] == '\\')))
        end++;
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    bool is_continued = end > line && end[-1] == '\\';
    *(end - is_continued) = '\0';
    return is_continued;
}

static int read_file(struct reading *reading, const char *path);

/* Each %c is the cluster's name, in lower case. */
static char *fill_in_cluster(const char *name, const struct sr_strv *lines)
{
    SR_FREE char *filled = strdup("");
    SR_FREE char *cluster =
        strstr(name, "%c") ? sr_slurm_conf_value(lines, 0, "ClusterName") : strdup("");
    if (!filled || !cluster)
        return NULL;
    sr_lowercase(cluster);
    for (const char *mark; (mark = strstr(name, "%c")); name = mark + strlen("%c"))
        if (sr_append(&filled, "%.*s%s", (int)(mark - name), name, cluster) < 0)
            return NULL;
    return sr_append(&filled, "%s", name) < 0 ? NULL : SR_TAKE(filled);
}

/* plugstack.conf includes by pattern. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int read_included(struct reading *reading, const char *parent, const char *name)
{
    SR_CLEANUP(globfree) glob_t found = {0};
    SR_FREE char *filled = fill_in_cluster(name, reading->lines);
    SR_FREE char *pattern = filled ? sr_path_beside(reading->top ?: parent, filled) : NULL;
    if (!pattern)
        return sr_fail_memory(reading->err);
    if (glob(pattern, 0, NULL, &found) != 0)
        return 0;
    reading->depth++;
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (read_file(reading, found.gl_pathv[i]) < 0)
            return -1;
    reading->depth--;
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int read_file(struct reading *reading, const char *path)
{
    if (sr_equal(basename(path), reading->skipped))
        return 0;
    if (reading->depth > MAX_INCLUDE_DEPTH || ++reading->files > MAX_FILES)
        return sr_fail(reading->err, "cannot read \"%s\": the Include lines do not end", path);
    SR_FREE char *text = sr_file_read(path, SR_MAX_SLURM_FILE_BYTES, NULL, reading->err);
    if (!text)
        return errno == ENOENT ? 0 : -1;
    /* The parts of each line are joined at the start of the text, which has been read by then. */
    for (char *rest = text, *end = text; rest;) {
        char *part = strsep(&rest, "\n");
        if (sr_after_prefix(part, "#" SR_TAKEN_MARK))
            part++;
        bool is_continued = trim_line(part);
        end = strchr(memmove(end, part, strlen(part) + 1), '\0');
        if (is_continued && rest)
            continue;
        const char *line = text + strspn(text, BLANKS);
        if (*line && sr_strv_add(reading->lines, line) < 0)
            return sr_fail_memory(reading->err);
        if (!reading->is_alone && sr_slurm_conf_included(line) &&
            read_included(reading, path, sr_slurm_conf_included(line)) < 0)
            return -1;
        end = text;
    }
    return 0;
}

int sr_slurm_conf_read(const char *path, const char *skipped, struct sr_strv *lines,
                       struct sr_error *err)
{
    bool is_from_top = SR_SLURM_INCLUDES_FROM_TOP && sr_equal(path, sr_slurm_conf_path());
    struct reading reading = {is_from_top ? path : NULL, skipped, .lines = lines, .err = err};
    return read_file(&reading, path);
}

int sr_slurm_conf_read_alone(const char *path, struct sr_strv *lines, struct sr_error *err)
{
    return read_file(&(struct reading){.is_alone = true, .lines = lines, .err = err}, path);
}

int sr_slurm_conf_append(const char *path, const char *line, struct sr_error *err)
{
    char last = '\n';
    SR_CLOSE int fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && sr_file_replace(path, "", 0, 0644, err) == 0)
        fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (size < 0 || (size > 0 && pread(fd, &last, 1, size - 1) < 0) ||
        dprintf(fd, "%s%s\n", last == '\n' ? "" : "\n", line) < 0 || fsync(fd) < 0)
        return sr_fail(err, "cannot add a line to \"%s\": %m", path);
    return 0;
}

int sr_slurm_conf_replace(const char *path, const char *text, struct sr_error *err)
{
    struct stat old;
    SR_FREE char *file = realpath(path, NULL);
    if (!file || stat(file, &old) < 0)
        return sr_fail(err, "cannot change \"%s\": %m", path);
    if (sr_file_replace(file, text, strlen(text), old.st_mode & ALLPERMS, err) < 0)
        return -1;
    if (geteuid() == 0 && lchown(file, old.st_uid, old.st_gid) < 0)
        return sr_fail(err, "cannot give \"%s\" back to its owner: %m", file);
    return 0;
}

int sr_slurm_conf_prepend(const char *path, const char *line, struct sr_error *err)
{
    struct stat old;
    if (stat(path, &old) < 0 || old.st_size == 0)
        return sr_slurm_conf_append(path, line, err);
    SR_FREE char *rest = sr_file_read(path, SR_MAX_SLURM_FILE_BYTES, NULL, err);
    SR_FREE char *text = rest ? sr_format("%s\n%s", line, rest) : NULL;
    if (!text)
        return rest ? sr_fail_memory(err) : -1;
    return sr_slurm_conf_replace(path, text, err);
}

struct span {
    const char *start;
    size_t length;
};

/* Reads KEY=VALUE or KEY = "VALUE", and returns what follows, or NULL at the end. */
static const char *next_pair(const char *at, struct span *key, struct span *value)
{
    at += strspn(at, BLANKS);
    *key = (struct span){at, strcspn(at, BLANKS "=")};
    at += key->length;
    at += strspn(at, BLANKS);
    if (*at++ != '=')
        return NULL;
    at += strspn(at, BLANKS);
    bool is_quoted = *at == '"';
    at += is_quoted;
    *value = (struct span){at, strcspn(at, is_quoted ? "\"" : BLANKS)};
    at += value->length;
    return at + (is_quoted && *at);
}

static bool is_word(struct span span, const char *word)
{
    return span.length == strlen(word) && strncasecmp(span.start, word, span.length) == 0;
}

char *sr_slurm_conf_value(const struct sr_strv *lines, size_t first, const char *key)
{
    struct span name, value, last = {"", 0};
    for (size_t i = first; i < lines->count; i++) {
        for (const char *at = lines->items[i]; (at = next_pair(at, &name, &value));) {
            if (is_word(name, "NodeName") || is_word(name, "PartitionName"))
                break;
            if (is_word(name, key))
                last = value;
        }
    }
    return strndup(last.start, last.length);
}

char *sr_slurm_line_value(const char *line, const char *key)
{
    struct span name, value;
    for (const char *at = line; (at = next_pair(at, &name, &value));)
        if (is_word(name, key))
            return strndup(value.start, value.length);
    return strdup("");
}

char *sr_slurm_conf_default(const struct sr_strv *lines, size_t count, const char *kind,
                            const char *key)
{
    struct span name, value, last = {"", 0};
    for (size_t i = 0; i < count; i++) {
        const char *at = next_pair(lines->items[i], &name, &value);
        if (!at || !is_word(name, kind) || !is_word(value, "DEFAULT"))
            continue;
        while ((at = next_pair(at, &name, &value)))
            if (is_word(name, key))
                last = value;
    }
    return strndup(last.start, last.length);
}

bool sr_slurm_is_yes(const char *value)
{
    static const char *const yes[] = {"yes", "true", "up", "1"};
    for (size_t i = 0; i < SR_COUNT(yes); i++)
        if (strcasecmp(value, yes[i]) == 0)
            return true;
    return false;
}

bool sr_slurm_conf_has_default_partition(const struct sr_strv *lines)
{
    sr_strv_foreach (line, lines) {
        SR_FREE char *value = sr_slurm_line_value(line, "Default");
        if (value && sr_slurm_is_yes(value))
            return true;
    }
    return false;
}
