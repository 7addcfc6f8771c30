#include "tests/fuzz/stage_world.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>

#include "node/fs/user.h"
#include "node/stage/ledger.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/target.h"

enum { OPEN_DIRECTORIES = 32 };

static const struct {
    const char *name;
    bool is_file;
    uid_t owner;
} entries[] = {
    {"home", false, USER},          {"home/old", true, USER},
    {"home/d", false, USER},        {"home/d/old", true, USER},
    {"tree", false, USER},          {"tree/new", true, USER},
    {"tree/old", true, USER},       {"tree/d", false, USER},
    {"tree/d/new", true, USER},     {"state", false, 0},
    {"outside", false, USER},       {"outside/old", true, USER},
    {"outside/empty", false, USER}, {"system", false, 0},
    {"system/old", true, 0},
};
enum { FIRST_BYSTANDER = 10 };

static void make_entry(const char *name, bool is_file, uid_t owner)
{
    const char *path = scratch_path(name);
    if (is_file)
        scratch_write(name, name, strlen(name));
    else
        CHECK(mkdir(path, 0755) == 0);
    CHECK(chown(path, owner, owner) == 0);
}

static char *describe_bystanders(void)
{
    char *text = NULL;
    for (size_t i = FIRST_BYSTANDER; i < SR_COUNT(entries); i++) {
        struct stat s = {0};
        lstat(scratch_path(entries[i].name), &s);
        CHECK(sr_append(&text, "%s %o %u %ju %ju %" PRId64 " %" PRId64 "\n", entries[i].name,
                        s.st_mode, s.st_uid, (uintmax_t)s.st_nlink, (uintmax_t)s.st_ino,
                        sr_nanoseconds(s.st_mtim), sr_nanoseconds(s.st_ctim)) == 0);
    }
    return text;
}

void world_begin(struct world *world)
{
    static const struct sr_strv none;
    static const struct timespec long_ago[2];
    struct sr_error err;
    for (size_t i = 0; i < SR_COUNT(entries); i++)
        make_entry(entries[i].name, entries[i].is_file, entries[i].owner);
    /* So that a write shows, however coarse the clock. */
    for (size_t i = FIRST_BYSTANDER; i < SR_COUNT(entries); i++)
        CHECK(utimensat(AT_FDCWD, scratch_path(entries[i].name), long_ago, 0) == 0);
    CHECK(sr_user_select(&(struct sr_user){.uid = USER, .gid = USER}, &err) == 0);
    *world = (struct world){
        .plan = {.tree = scratch_path("tree"),
                 .destination = scratch_path("home"),
                 .state_dir = scratch_path("state"),
                 .started = INT64_MAX,
                 .destination_mode = 0755,
                 .job = "1",
                 .node = "node",
                 .markers = &none,
                 .logs = &none,
                 .notices = open("/dev/null", O_WRONLY | O_CLOEXEC),
                 .is_final = true},
        .bystanders = describe_bystanders(),
    };
}

static int lends_rights(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)path;
    (void)type;
    (void)place;
    return status->st_uid != USER && (status->st_mode & (S_ISUID | S_ISGID | S_IWOTH)) &&
           !S_ISLNK(status->st_mode);
}

void world_end(struct world *world)
{
    SR_FREE char *before = world->bystanders;
    SR_FREE char *after = describe_bystanders();
    close(world->plan.notices);
    CHECK(geteuid() == 0);
    CHECK_SAME(before, after);
    CHECK(nftw(world->plan.destination, lends_rights, OPEN_DIRECTORIES, FTW_PHYS) == 0);
    CHECK(nftw(world->plan.tree, lends_rights, OPEN_DIRECTORIES, FTW_PHYS) == 0);
}
