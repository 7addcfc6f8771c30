/* Picks file operations from a seed, and carries them out on a tree. */
#include "tests/unit/support/stage_random.h"

#include <fcntl.h>
#include <limits.h>

#include "node/fs/path.h"
#include "tests/unit/support/stage_world.h"

enum { HOLE = 20000, FILLING = 30 };

struct operands {
    const char *some;      /* anything that exists */
    const char *other;     /* likewise */
    const char *directory; /* one that exists, below the top if there is one */
    const char *fresh;     /* a name in a directory, which may be taken */
    const char *link_target;
    unsigned number;
};

static uint64_t state;
static unsigned serial;

void seed_random(uint64_t seed)
{
    state = seed;
    serial = 0;
}

unsigned random_below(unsigned limit)
{
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(state >> 33) % limit;
}

/* Few, so that they often meet. */
static const char *random_name(void)
{
    static char longest[NAME_MAX + 1];
    static const char *const awkward[] = {"-rf",      "a b,c:d",   "new\nline", "\xff\xfe",
                                          "$(x)*'%s", ".exitcode", longest};
    static const char *const plain[] = {"a", "b", "c"};
    memset(longest, 'n', NAME_MAX);
    return random_below(5) ? plain[random_below(SR_COUNT(plain))]
                           : awkward[random_below(SR_COUNT(awkward))];
}

static int write_token(int top, const char *path, int flags, off_t offset)
{
    SR_CLOSE int fd = openat(top, path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC | flags, 0666);
    return fd < 0 || lseek(fd, offset, SEEK_SET) < 0 || dprintf(fd, "<%05u>\n", serial) < 0 ? -1
                                                                                            : 0;
}

static int create(int top, const struct operands *with)
{
    return write_token(top, with->fresh, O_CREAT | O_TRUNC, 0);
}

static int make_directory(int top, const struct operands *with)
{
    return mkdirat(top, with->fresh, 0777);
}

static int make_link(int top, const struct operands *with)
{
    return symlinkat(with->link_target, top, with->fresh);
}

static int change_mode(int top, const struct operands *with)
{
    static const mode_t modes[] = {0, 0200, 0500, 0555, 0700, 0750, 0755, 0777};
    return fchmodat(top, with->some, modes[with->number % SR_COUNT(modes)], AT_SYMLINK_NOFOLLOW);
}

static int make_sparse(int top, const struct operands *with)
{
    return write_token(top, with->fresh, O_CREAT | O_TRUNC, HOLE);
}

static int overwrite(int top, const struct operands *with)
{
    return write_token(top, with->some, 0, 0);
}

static int append(int top, const struct operands *with)
{
    return write_token(top, with->some, O_APPEND, 0);
}

static int resize(int top, const struct operands *with)
{
    SR_CLOSE int fd = openat(top, with->some, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || ftruncate(fd, with->number % 2 ? 0 : HOLE) < 0)
        return -1;
    return with->number % 3 ? overwrite(top, with) : 0;
}

static int set_times(int top, const struct operands *with)
{
    const struct timespec times[] = {{with->number, 1}, {with->number, 2}};
    return utimensat(top, with->some, times, AT_SYMLINK_NOFOLLOW);
}

static int hard_link(int top, const struct operands *with)
{
    return linkat(top, with->some, top, with->fresh, 0);
}

static int move(int top, const struct operands *with)
{
    return renameat(top, with->some, top, with->fresh);
}

static int move_directory(int top, const struct operands *with)
{
    return renameat(top, with->directory, top, with->fresh);
}

static int swap(int top, const struct operands *with)
{
    return renameat2(top, with->some, top, with->other, RENAME_EXCHANGE);
}

static int remove_all(int top, const char *path)
{
    SR_STRV struct sr_strv names = {0};
    if (unlinkat(top, path, 0) == 0 || errno != EISDIR)
        return faccessat(top, path, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0 ? -1 : 0;
    SR_CLOSE int directory = fchmodat(top, path, 0700, 0) < 0 ? -1 : openat(top, path, O_PATH);
    if (directory < 0 || sr_list_names(directory, &names) < 0)
        return -1;
    sr_strv_foreach (name, &names)
        remove_all(directory, name);
    return unlinkat(top, path, AT_REMOVEDIR);
}

static int delete_some(int top, const struct operands *with)
{
    return remove_all(top, with->some);
}

/* As any type, whatever it was. */
static int make_anew(int top, const struct operands *with)
{
    static int (*const makers[])(int, const struct operands *) = {create, make_directory,
                                                                  make_link};
    struct operands same_place = *with;
    same_place.fresh = with->some;
    if (remove_all(top, with->some) < 0)
        return -1;
    return makers[with->number % SR_COUNT(makers)](top, &same_place);
}

/* Some come more than once, to be more likely. The first few serve to fill a home. */
enum { FILLERS = 9 };
#define OPERATION(function) \
    {                       \
#function, function \
    }
static const struct {
    const char *name;
    int (*run)(int top, const struct operands *with);
} operations[] = {
    OPERATION(create),         OPERATION(create),         OPERATION(create),
    OPERATION(make_directory), OPERATION(make_directory), OPERATION(make_directory),
    OPERATION(make_link),      OPERATION(change_mode),    OPERATION(make_sparse),
    OPERATION(overwrite),      OPERATION(append),         OPERATION(resize),
    OPERATION(set_times),      OPERATION(hard_link),      OPERATION(move),
    OPERATION(move),           OPERATION(move_directory), OPERATION(move_directory),
    OPERATION(swap),           OPERATION(delete_some),    OPERATION(make_anew),
};

static void list_below(int top, const char *path, struct sr_strv *all, struct sr_strv *directories)
{
    struct dirent **entries;
    int count = scandirat(top, path, &entries, NULL, alphasort);
    sr_strv_add(directories, path);
    for (int i = 0; i < count; i++) {
        SR_FREE struct dirent *entry = entries[i];
        SR_FREE char *child = sr_path_join(path, entry->d_name);
        if (sr_equal(entry->d_name, ".") || sr_equal(entry->d_name, ".."))
            continue;
        sr_strv_add(all, child);
        if (entry->d_type == DT_DIR)
            list_below(top, child, all, directories);
    }
    if (count >= 0)
        free(entries);
}

static const char *pick(const struct sr_strv *paths, size_t skipped)
{
    return paths->count > skipped ? paths->items[skipped + random_below(paths->count - skipped)]
                                  : "a";
}

static int run_in(const char *tree, unsigned operation, const struct operands *with)
{
    SR_AS_USER;
    SR_CLOSE int top = open(tree, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return operations[operation].run(top, with);
}

static void print_step(const char *tree, unsigned operation, const struct operands *with)
{
    SR_FREE char *text = sr_format("%u %s: %s some=%s other=%s directory=%s fresh=%s", serial, tree,
                                   operations[operation].name, with->some, with->other,
                                   with->directory, with->fresh);
    SR_FREE char *line = sr_printable(text);
    fprintf(stderr, "%s\n", line);
}

static void work_once(const char *tree, const char *twin, unsigned operation)
{
    SR_STRV struct sr_strv all = {0}, directories = {0};
    SR_CLOSE int top = open(twin ? twin : tree, O_PATH | O_DIRECTORY | O_CLOEXEC);
    list_below(top, ".", &all, &directories);
    const char *parent = pick(&directories, 0);
    SR_FREE char *fresh = sr_path_join(parent, random_name());
    struct operands with = {.fresh = fresh, .number = random_below(1000000)};
    with.some = pick(&all, 0);
    with.other = pick(&all, 0);
    with.directory = pick(&directories, 1);
    with.link_target = random_name();
    serial++;
    int result = run_in(tree, operation, &with);
    /* An overlay renames no directory with a long path; mv then copies it. */
    if (result < 0 && errno == EXDEV)
        return;
    if (getenv("STAGE_SEED") && result == 0)
        print_step(tree, operation, &with);
    if (twin && run_in(twin, operation, &with) != result)
        fail_msg("operation %u, %s, works in only one tree", serial, operations[operation].name);
}

void work_randomly(const char *tree, const char *twin, int count)
{
    for (int i = 0; i < count; i++)
        work_once(tree, twin, random_below(SR_COUNT(operations)));
}

void fill_randomly(const char *tree, const char *twin)
{
    for (int i = 0; i < FILLING; i++)
        work_once(tree, twin, random_below(FILLERS));
}
