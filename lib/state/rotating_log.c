/* Appends each line with one O_APPEND write, so writers need no lock, except to rotate a full
 * file. A reader reads the older file and then the newer. */
#include "lib/state/rotating_log.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "lib/state/lock.h"
#include "lib/util/cleanup.h"
#include "lib/util/file.h"
#include "lib/util/text.h"

#define NEWER ".jsonl"
#define OLDER ".1.jsonl"

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Of the writers that find the file full, one moves it. What the others still add moves with it. */
static int rotate(const char *directory, const char *stem, int fd, const struct stat *full,
                  struct sr_error *err)
{
    struct stat named;
    SR_FREE char *newer = sr_format("%s/%s" NEWER, directory, stem);
    SR_FREE char *older = sr_format("%s/%s" OLDER, directory, stem);
    if (!newer || !older)
        return sr_fail_memory(err);
    if (!sr_lock_try(fd, 0) || stat(newer, &named) < 0 || !is_same_file(&named, full))
        return 0;
    return rename(newer, older) < 0 ? sr_fail(err, "cannot rename \"%s\": %m", newer) : 0;
}

/* As a crash or a full disk may leave it. */
static bool ends_inside_line(int fd, off_t size)
{
    char last;
    return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

int sr_rotating_log_append(const char *directory, const char *stem, int64_t full_bytes,
                           const char *line, struct sr_error *err)
{
    struct stat status;
    SR_FREE char *name = sr_format("%s" NEWER, stem);
    SR_CLOSE int fd = name ? sr_state_open_file(directory, name, err) : sr_fail_memory(err);
    if (fd < 0)
        return -1;
    if (fcntl(fd, F_SETFL, O_APPEND) < 0 || fstat(fd, &status) < 0)
        return sr_fail(err, "cannot use \"%s/%s\": %m", directory, name);
    SR_FREE char *text =
        sr_format("%s%s\n", ends_inside_line(fd, status.st_size) ? "\n" : "", line);
    if (!text || sr_write_all(fd, text, strlen(text)) < 0)
        return sr_fail(err, "cannot write \"%s/%s\": %m", directory, name);
    return status.st_size < full_bytes ? 0 : rotate(directory, stem, fd, &status, err);
}

struct source {
    char *path;
    FILE *file; /* NULL if it is missing */
    struct stat status;
};

static void close_source(struct source *source)
{
    sr_fclosep(&source->file);
    free(source->path);
}

/* The directory is Slurm's user's, so root follows no link. */
static int open_source(struct source *source, struct sr_error *err)
{
    if (!source->path)
        return sr_fail_memory(err);
    SR_CLOSE int fd = open(source->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return 0;
    if (fd < 0 || fstat(fd, &source->status) < 0 || !(source->file = fdopen(fd, "r")))
        return sr_fail(err, "cannot read \"%s\": %m%s", source->path,
                       errno == EACCES ? "; the history is for root and Slurm's user" : "");
    sr_take_fd(&fd);
    return 0;
}

static int read_source(const struct source *source, sr_line_visitor *visit, void *context,
                       struct sr_error *err)
{
    SR_FREE char *line = NULL;
    if (!source->file)
        return 0;
    for (size_t size = 0; getline(&line, &size, source->file) >= 0;)
        if (*line != '\n' && visit(line, context, err) < 0)
            return -1;
    return ferror(source->file) ? sr_fail(err, "cannot read \"%s\": %m", source->path) : 0;
}

int sr_rotating_log_read(const char *directory, const char *stem, sr_line_visitor *visit,
                         void *context, struct sr_error *err)
{
    SR_CLEANUP(close_source)
    struct source newer = {.path = sr_format("%s/%s" NEWER, directory, stem)};
    SR_CLEANUP(close_source)
    struct source older = {.path = sr_format("%s/%s" OLDER, directory, stem)};
    /* In this order, a file that is rotated in between is opened twice, and not missed. */
    if (open_source(&newer, err) < 0 || open_source(&older, err) < 0)
        return -1;
    if (!is_same_file(&newer.status, &older.status) && read_source(&older, visit, context, err) < 0)
        return -1;
    return read_source(&newer, visit, context, err);
}
