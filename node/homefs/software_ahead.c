/* A queue of tasks, the threads that carry them out, and the guesses at what a job will read. */
#include "node/homefs/software_ahead.h"

#include <fnmatch.h>
#include <sys/queue.h>

#include "lib/util/text.h"
#include "node/homefs/software_copies.h"
#include "node/homefs/software_known.h"
#include "node/homefs/software_roots.h"
#include "node/homefs/trees.h"

enum {
    MOST_THREADS = 26, /* Linux's NFS 4.1 server takes 30 calls at once, and the job needs some */
    MOST_TASKS = 30000,
    MOST_GUESSED_BYTES = 4 << 20,
    MOST_MODULE_BYTES = 64 << 20,
    SOURCE_SCAN = 3,   /* Python source files that are waited for, before all are fetched */
    METADATA_SCAN = 3, /* packages whose metadata is read, before that of all is fetched */
};

enum urgency { UNASKED, LATER, SOON };
enum { EXPLORE = 1, GUESS, FIND }; /* beside the kinds of use */

struct task {
    struct sr_inode *base;
    int action;
    enum urgency urgency;
    uint64_t round;
    bool is_recorded;
    void (*found)(struct sr_inode *directory);
    TAILQ_ENTRY(task) link;
    char path[];
};

static const char *const unread_directories[] = {
    ".",    "..",   "tests",    "test",        "include", "doc", "docs",
    "help", "html", "examples", "sample_data", "locale",  NULL};
static const char *const unread_files[] = {
    "*.h",         "*.hpp", "*.c",   "*.cpp", "*.a",    "*.f",    "*.f90",
    "*.pyi",       "*.pxd", "*.pyx", "*.md",  "*.html", "*.rst",  "*.png",
    "*.opt-?.pyc", "*.svg", "*.pdf", "*.afm", "*.ttf",  "RECORD", NULL};
static const char *const python_directories[] = {"python3*",    "site-packages",
                                                 "lib-dynload", "__pycache__",
                                                 "encodings",   "collections",
                                                 "ctypes",      "importlib",
                                                 "json",        "logging",
                                                 "pathlib",     "re",
                                                 "sysconfig",   NULL};
static const char *const modules[] = {"*.pyc", "*.cpython-*.so", "*.abi3.so", "*.pth", NULL};

static TAILQ_HEAD(, task) tasks = TAILQ_HEAD_INITIALIZER(tasks);
static size_t task_count, preparing;
static int threads, sources_read;

static void work(void *unused);

static struct task *add_task(struct sr_inode *base, const char *path, int action,
                             enum urgency urgency)
{
    size_t size = strlen(path) + 1;
    struct task *task = task_count < MOST_TASKS ? malloc(sizeof(*task) + size) : NULL;
    if (!task)
        return NULL;
    *task = (struct task){base, action, urgency, .round = sr_round_number()};
    memcpy(task->path, path, size);
    base->references++;
    task_count++;
    /* A listing is little work, and leads to more. */
    if (urgency == SOON || action == EXPLORE)
        TAILQ_INSERT_HEAD(&tasks, task, link);
    else
        TAILQ_INSERT_TAIL(&tasks, task, link);
    if (threads < MOST_THREADS && sr_start_thread(work, NULL) == 0)
        threads++;
    return task;
}

static bool matches(const char *name, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, name, 0) != 0)
        patterns++;
    return *patterns;
}

/* As a rule Python only compares a source file's status with what its .pyc says. But a .pyc may
 * have a hash of the source instead. */
static int guess_use(const struct sr_entry *entry, const struct sr_entries *entries,
                     bool in_package)
{
    if (entry->type == DT_DIR)
        return (in_package ? !matches(entry->name, unread_directories)
                           : matches(entry->name, python_directories))
                   ? EXPLORE
                   : 0;
    if (fnmatch("*.py", entry->name, 0) == 0)
        return sources_read < SOURCE_SCAN && sr_name_set_may_have(&entries->names, "__pycache__")
                   ? SR_USE_STATUS
                   : GUESS;
    return !matches(entry->name, unread_files) && (in_package || matches(entry->name, modules))
               ? GUESS
               : 0;
}

/* What was explored without source files must be so again, once the job turns out to read them. */
static struct sr_known *known_to_explore(struct sr_inode *directory)
{
    struct sr_known *known = sr_known_of(directory);
    if (known && sources_read == SOURCE_SCAN && !known->now.with_sources) {
        known->now.with_sources = true;
        known->now.urgency = known->now.explored = UNASKED;
    }
    return known;
}

static void explore(struct sr_inode *directory, enum urgency urgency)
{
    SR_ENTRIES struct sr_entries *entries = NULL;
    if (sr_known_list(directory, &entries) != 0)
        return;
    SR_LOCKED;
    struct sr_known *known = known_to_explore(directory);
    if (!known || known->now.explored >= urgency)
        return;
    known->now.explored = urgency;
    bool in_package = sr_software_package(directory);
    for (size_t i = 0; i < entries->count; i++) {
        const struct sr_entry *entry = &entries->items[i];
        int action = guess_use(entry, entries, in_package);
        if (action)
            add_task(directory, entry->name, action,
                     action != EXPLORE || sr_equal(entry->name, "__pycache__") ? urgency : LATER);
    }
}

static void fetch(struct sr_inode *inode, bool is_guess, const char *name)
{
    struct stat status;
    SR_FREE char *target = NULL;
    SR_CLOSE int source = -1;
    off_t most = strstr(name, ".so") ? MOST_MODULE_BYTES : MOST_GUESSED_BYTES;
    if (S_ISLNK(inode->type))
        sr_known_read_link(inode, &target);
    else if (sr_known_stat(inode, &status) == 0 && (!is_guess || status.st_size <= most))
        sr_closep(&(int){sr_copies_open(inode, NULL, &status, &source)});
}

static void act(const struct task *task, struct sr_inode *inode, const char *name)
{
    SR_ENTRIES struct sr_entries *entries = NULL;
    if (task->action == SR_USE_CONTENT || task->action == GUESS)
        fetch(inode, task->action == GUESS, name);
    else if (task->action == SR_USE_EXEC)
        sr_known_access(inode, X_OK);
    else if (task->action == SR_USE_LISTING && S_ISDIR(inode->type))
        sr_known_list(inode, &entries);
    else if (task->action == EXPLORE && S_ISDIR(inode->type))
        explore(inode, task->urgency);
}

/* A listing brings the statuses of a small directory's files with it. */
static bool begin_visit(struct sr_inode *directory, bool is_for_file)
{
    struct sr_known *known;
    SR_LOCKED;
    while ((known = sr_known_of(directory)) && is_for_file && known->is_listing &&
           known->status.st_size <= SR_SMALL_DIRECTORY)
        sr_wait(&sr_known_has_grown, &sr_homefs_lock);
    return known && ++known->visitors;
}

static void end_visit(struct sr_inode *directory)
{
    SR_LOCKED;
    if (--directory->known->visitors == 0 && directory->is_changed)
        pthread_cond_broadcast(&sr_known_has_grown);
}

static void walk(const struct task *task, struct sr_inode *directory, char *path)
{
    SR_INODE struct sr_inode *inode = NULL;
    const char *name = strsep(&path, "/");
    bool is_for_file =
        !path && task->action != SR_USE_LISTING && task->action != EXPLORE && task->action != FIND;
    int result = SR_NOT_CACHED;
    if (!S_ISDIR(directory->type) || sr_equal(name, ".."))
        return;
    if (sr_tree_look_up(directory, name, &inode) == 0) {
        result = 0;
    } else if (begin_visit(directory, is_for_file)) {
        if ((result = sr_known_look_up(directory, name, &inode, NULL)) == 0 && !path)
            act(task, inode, name);
        end_visit(directory);
    } else if (!is_for_file && (result = sr_inode_look_up(directory, name, &inode, NULL)) == 0) {
        sr_software_classify(directory, inode, name);
        if (!path)
            act(task, inode, name);
    }
    if (result == 0 && path) {
        walk(task, inode, path);
    } else if (result == 0 && task->action == FIND) {
        sr_software_recognize(inode);
        SR_LOCKED;
        if (inode->is_software)
            task->found(inode);
    }
}

static void work(void *unused)
{
    (void)unused;
    SR_LOCKED;
    for (struct task *task; (task = TAILQ_FIRST(&tasks)); free(task)) {
        TAILQ_REMOVE(&tasks, task,
                     link); // NOLINT(clang-analyzer-unix.Malloc): it has left the list
        task_count--;
        if (task->round == sr_round_number()) {
            pthread_mutex_unlock(&sr_homefs_lock);
            if (*task->path)
                walk(task, task->base, task->path);
            else
                act(task, task->base, "");
            pthread_mutex_lock(&sr_homefs_lock);
        }
        preparing -= task->is_recorded;
        sr_inode_drop(task->base, 1);
    }
    threads--;
}

void sr_ahead_prepare(struct sr_inode *base, const char *path, enum sr_use use, bool goes_first)
{
    struct task *task = add_task(base, path, use, goes_first ? SOON : LATER);
    if (task)
        task->is_recorded = ++preparing;
}

bool sr_ahead_is_preparing(void)
{
    return preparing;
}

void sr_ahead_find(const char *path, void (*found)(struct sr_inode *directory))
{
    struct task *task = add_task(&sr_root_inode, path, FIND, LATER);
    if (task)
        task->found = found;
}

static bool ask_to_explore(struct sr_inode *directory, enum urgency urgency)
{
    struct sr_known *known = known_to_explore(directory);
    if (!known || known->now.urgency >= urgency)
        return false;
    known->now.urgency = urgency;
    return add_task(directory, "", EXPLORE, urgency);
}

/* A program that looks for plugins reads the metadata of every package. */
static void explore_metadata(struct sr_inode *library)
{
    struct sr_known *known = sr_known_of(library);
    const struct sr_entries *entries = known ? known->now.entries : NULL;
    if (!entries || ++known->now.metadata_read != METADATA_SCAN)
        return;
    for (size_t i = 0; i < entries->count; i++)
        if (fnmatch("*-info", entries->items[i].name, 0) == 0)
            add_task(library, entries->items[i].name, EXPLORE, LATER);
}

void sr_ahead_explore(struct sr_inode *directory)
{
    struct sr_inode *package = sr_software_package(directory);
    if (!ask_to_explore(directory, SOON))
        return;
    /* A program that is being started has its libraries there. */
    if (sr_equal(directory->name, "bin") && directory->parent->is_prefix)
        add_task(directory->parent, "lib", EXPLORE, LATER);
    if (!package)
        return;
    ask_to_explore(package, LATER);
    if (package == directory && fnmatch("*-info", package->name, 0) == 0)
        explore_metadata(package->parent);
}

void sr_ahead_explore_around(const struct sr_inode *file)
{
    sources_read += sources_read < SOURCE_SCAN && fnmatch("*.py", file->name, 0) == 0;
    sr_ahead_explore(file->parent);
}

void sr_ahead_await_visitors(struct sr_inode *directory)
{
    while (directory->known && directory->known->visitors)
        sr_wait(&sr_known_has_grown, &sr_homefs_lock);
}
