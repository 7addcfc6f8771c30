/* Asks the receiver for a directory, and makes a local copy of each entry that arrives. It
 * checks the names and owners, since the receiver runs as the user. */
#include "node/stream/fetch.h"

#include <fcntl.h>

#include "lib/util/grow.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/fs/user.h"
#include "node/process/progress.h"
#include "node/stage/copy_threads.h"
#include "node/stream/content.h"

enum { LARGE_FILES_AT_ONCE = 16 };

/* A large file that is left to the mount, or a directory that has one below it. */
struct leftover {
    char *source;
    char *path;
    struct stat status;
};

struct leftovers {
    struct leftover *items; /* a directory comes after what it holds */
    size_t count;
};

struct fetching {
    struct sr_route *route;
    struct sr_link link;
    const struct sr_staging *staging;
    struct leftovers *leftovers;
};

static void leftovers_clear(struct leftovers *leftovers)
{
    for (size_t i = 0; i < leftovers->count; i++) {
        free(leftovers->items[i].source);
        free(leftovers->items[i].path);
    }
    free(leftovers->items);
}

static int leave(struct leftovers *leftovers, const char *source, const char *path,
                 const struct stat *status)
{
    struct leftover *leftover = SR_GROW(leftovers);
    if (leftover)
        *leftover = (struct leftover){strdup(source), strdup(path), *status};
    return leftover && leftover->source && leftover->path ? 0 : -1;
}

/* The receiver may name a path twice. Only files are made here, so that no thread puts a link where
 * another is about to set a mode. */
static int copy_large_file(size_t index, void *context, struct sr_error *err)
{
    const struct fetching *fetching = context;
    const struct leftover *file = &fetching->leftovers->items[index];
    struct sr_staging staging = *fetching->staging;
    staging.err = err;
    if (S_ISDIR(file->status.st_mode))
        return 0;
    return sr_staging_copy_file(&staging, file->source, file->path);
}

static int take_leftovers(struct fetching *fetching)
{
    const struct sr_staging *staging = fetching->staging;
    const struct leftovers *leftovers = fetching->leftovers;
    if (sr_copy_threads_run(leftovers->count, LARGE_FILES_AT_ONCE, copy_large_file, fetching,
                            staging->err) < 0)
        return -1;
    for (size_t i = 0; i < leftovers->count; i++, sr_progress()) {
        const struct leftover *item = &leftovers->items[i];
        if (S_ISDIR(item->status.st_mode) &&
            sr_staging_finish(staging, item->source, &item->status, item->path) < 0)
            return -1;
    }
    return 0;
}

/* Root makes the copies in an overlay, and gives none away on the user's word. */
static bool is_believable(const struct sr_staging *staging, const struct stat *status)
{
    return !staging->is_overlay ||
           (status->st_uid == sr_user_uid() &&
            (status->st_gid == sr_user_gid() || group_member(status->st_gid)));
}

static int take_file(const struct fetching *fetching, const char *path, int64_t size)
{
    struct sr_wire *wire = fetching->link.wire;
    int failure = 0;
    SR_CLOSE int fd = sr_staging_create_file(fetching->staging, path);
    if (fd < 0)
        return -1;
    const struct sr_message *end = sr_content_receive(wire, fd, size, &failure);
    return !failure && sr_equal(end->verb, "whole") ? 0 : -1;
}

static int take_entries(const struct fetching *fetching, const char *source, const char *path);

static int take_entry(const struct fetching *fetching, const struct sr_message *message,
                      const char *source, const char *path)
{
    const struct sr_staging *staging = fetching->staging;
    const struct stat status = sr_message_status(message);
    int result = -1;
    size_t left_before = fetching->leftovers->count;
    if (sr_equal(message->verb, "large") && S_ISREG(status.st_mode))
        return leave(fetching->leftovers, source, path, &status);
    if (!sr_equal(message->verb, "entry") || !is_believable(staging, &status))
        return -1;
    if (S_ISREG(status.st_mode))
        result = take_file(fetching, path, status.st_size);
    else if (S_ISLNK(status.st_mode))
        result = sr_staging_make_link(staging, sr_message_text(message, 1), path);
    else if (S_ISDIR(status.st_mode) && !sr_path_is_too_deep(path) &&
             sr_staging_make_directory(staging, path) == 0)
        result = take_entries(fetching, source, path);
    if (result < 0 || sr_equal(path, "."))
        return result;
    if (fetching->leftovers->count > left_before)
        return leave(fetching->leftovers, source, path, &status);
    return sr_staging_finish(staging, source, &status, path);
}

static int take_entries(const struct fetching *fetching, const char *source, const char *path)
{
    struct sr_wire *wire = fetching->link.wire;
    for (;;) {
        const struct sr_message *message = sr_wire_receive(wire);
        const char *name = sr_message_text(message, 0);
        if (sr_equal(message->verb, "done"))
            return 0;
        if (sr_equal(message->verb, "failed"))
            return -1;
        if (!sr_path_is_name(name))
            return sr_wire_break(wire, "the stream has a name that is not inside the directory");
        SR_FREE char *child_source = sr_path_join(source, name);
        SR_FREE char *child = sr_path_join(path, name);
        if (!child_source || !child || take_entry(fetching, message, child_source, child) < 0)
            return -1;
    }
}

/* The other end is the user's, and could put files of its own over another's directory. */
static bool may_come_by_stream(const struct sr_staging *staging, const char *source)
{
    struct stat status;
    return !staging->is_overlay || (stat(source, &status) == 0 && status.st_uid == sr_user_uid());
}

/* The mount would list it too. A directory's links tell whether it has others in it. */
static bool is_worth_login(const struct fetching *fetching, const char *source)
{
    struct stat status;
    SR_STRV struct sr_strv names = {0};
    if (fetching->link.wire || !fetching->route->min_files)
        return true;
    SR_CLOSE int directory = open(source, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fstat(directory, &status) == 0 &&
           (status.st_nlink != 2 || (sr_list_names(directory, &names) == 0 &&
                                     (int64_t)names.count >= fetching->route->min_files));
}

/* What is wrong with an input, rather than with the route, the mount will find and report. */
static bool fetch_directory(void *context, const struct sr_staging *staging, const char *source,
                            const char *path)
{
    struct fetching *fetching = context;
    struct sr_link *link = &fetching->link;
    SR_CLEANUP(leftovers_clear) struct leftovers leftovers = {0};
    fetching->staging = staging;
    fetching->leftovers = &leftovers;
    if (fetching->route->has_failed || !may_come_by_stream(staging, source) ||
        !is_worth_login(fetching, source) ||
        sr_link_open(link, fetching->route, "fetch", source) < 0)
        return false;
    const struct sr_message *top = sr_link_is_ready(link) ? sr_wire_receive(link->wire) : NULL;
    if (top && take_entry(fetching, top, source, path) == 0)
        return take_leftovers(fetching) == 0;
    if (sr_wire_problem(link->wire))
        sr_link_blame(link, fetching->route);
    SR_AS_ROOT;
    sr_link_close(link);
    return false;
}

int sr_stream_stage_in(struct sr_route *route, const struct sr_stage_in_plan *plan,
                       struct sr_error *err)
{
    struct fetching fetching = {route, .link = SR_NO_LINK};
    struct sr_stage_in_plan streamed = *plan;
    streamed.fetch_directory = route->exec ? fetch_directory : NULL;
    streamed.context = &fetching;
    int result = sr_stage_in(&streamed, err);
    sr_link_close(&fetching.link);
    return result;
}
