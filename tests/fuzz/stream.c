/* The staging stream: its framing, and each side against a script (script.h) of the other. */
#include <setjmp.h>

#include "lib/util/text.h"
#include "node/fs/user.h"
#include "node/stage/ledger.h"
#include "node/stage/stage_in.h"
#include "node/stream/fetch.h"
#include "node/stream/receiver.h"
#include "node/stream/sender.h"
#include "tests/fuzz/fakes.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/script.h"
#include "tests/fuzz/stage_world.h"
#include "tests/fuzz/target.h"

static void check_travels_again(const struct sr_message *message)
{
    SR_CLOSE int fd = memory_file("", 0);
    SR_WIRE struct sr_wire *wire = sr_wire_open(fd, fd, NULL, NULL);
    CHECK(wire && sr_wire_send(wire, message) == 0 && sr_wire_flush(wire) == 0);
    CHECK(lseek(fd, 0, SEEK_SET) == 0);
    const struct sr_message *copy = sr_wire_receive(wire);
    CHECK_SAME(message->verb, copy->verb);
    CHECK(memcmp(message->numbers, copy->numbers, sizeof(copy->numbers)) == 0);
    CHECK(message->length == copy->length && memcmp(message->body, copy->body, copy->length) == 0);
}

/* The bytes as they travel, with tabs for NULs. */
void fuzz_wire(char *text, size_t length)
{
    tabs_to_nuls(text, length);
    SR_CLOSE int fd = memory_file(text, length);
    SR_WIRE struct sr_wire *wire = wire_from(fd);
    for (const struct sr_message *message; *(message = sr_wire_receive(wire))->verb;)
        check_travels_again(message);
    CHECK(sr_wire_problem(wire));
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
FAKE(sr_link_start);
FAKE(sr_link_open);

int __wrap_sr_link_start(struct sr_link *link, struct sr_route *route)
{
    if (!link->wire)
        link->wire = wire_from(*(const int *)route->context);
    return 0;
}

int __wrap_sr_link_open(struct sr_link *link, struct sr_route *route, const char *request,
                        const char *home)
{
    (void)request;
    (void)home;
    return __wrap_sr_link_start(link, route);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void never_exec(const void *context)
{
    CHECK(!context);
}

/* What a receiver answers to a pass. It is the user's word, and root reads it. */
void fuzz_sender(char *text, size_t length)
{
    struct sr_error err;
    SR_CLOSE int replies = script_encode(text);
    struct sr_route route = {.exec = never_exec, .context = &replies};
    WORLD struct world world;
    world_begin(&world);
    world.plan.is_overlay = length % 2;
    sr_stream_deliver(&route, &world.plan, &world.totals, &err);
    sr_deliver(&world.plan, &world.totals, &err);
}

/* What it sends for --stage-in. Root makes the copies in an overlay. */
void fuzz_fetch(char *text, size_t length)
{
    struct sr_error err;
    SR_CLOSE int replies = script_encode(text);
    struct sr_route route = {.exec = never_exec, .context = &replies};
    SR_STRV struct sr_strv paths = {0};
    WORLD struct world world;
    world_begin(&world);
    CHECK(sr_strv_add(&paths, length & 2 ? "." : "d") == 0);
    const struct sr_stage_in_plan plan = {.paths = &paths,
                                          .destination = world.plan.destination,
                                          .scratch = world.plan.tree,
                                          .upper = length % 2 ? world.plan.tree : NULL,
                                          .state_dir = world.plan.state_dir,
                                          .sends_scratch_home = true};
    sr_stream_stage_in(&route, &plan, &err);
}

static jmp_buf quitting;
static bool is_receiving;

/* In place of the program's, which exits, and so leaves memory and descriptors behind. */
_Noreturn void sr_receiver_quit(struct sr_receiver *receiver, const char *problem)
{
    (void)receiver;
    (void)problem;
    longjmp(quitting, 1);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
FAKE(_exit);

/* The "files" request ends the program. */
void __wrap__exit(int status)
{
    if (is_receiving)
        longjmp(quitting, 1);
    __real__exit(status);
    abort();
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void receive_as_user(struct sr_receiver *receiver, void (*receive)(struct sr_receiver *))
{
    int first_free = dup(STDIN_FILENO);
    mode_t mask = umask(022);
    CHECK(first_free >= 0 && setegid(USER) == 0 && seteuid(USER) == 0);
    sr_user_select_self();
    count_leaks(false);
    is_receiving = true;
    if (setjmp(quitting) == 0)
        receive(receiver);
    is_receiving = false;
    count_leaks(true);
    closefrom(first_free);
    umask(mask);
    CHECK(seteuid(0) == 0 && setegid(0) == 0);
}

static struct stat status_of(const char *name)
{
    struct stat status;
    CHECK(lstat(scratch_path(name), &status) == 0);
    return status;
}

/* A run names its files by whole paths and inode numbers, which a seed cannot know. So "~" stands
 * for home, "#" for its number, and "%" for that of a file that is there. */
static char *fill_in(const char *text)
{
    char *filled = strdup("");
    for (size_t length; filled && *text; text += length ?: 1) {
        length = strcspn(text, "~#%");
        CHECK((length ? sr_append(&filled, "%.*s", (int)length, text)
               : *text == '~'
                   ? sr_append(&filled, "%s", scratch_path("home"))
                   : sr_append(&filled, "%ju",
                               (uintmax_t)status_of(*text == '#' ? "home" : "home/old").st_ino)) ==
              0);
    }
    CHECK(filled);
    return filled;
}

/* What a node sends home: the runs of a cached job, or else a pass. */
void fuzz_receiver(char *text, size_t length)
{
    bool has_runs = sr_after_prefix(text, "run");
    WORLD struct world world;
    (void)length;
    world_begin(&world);
    SR_FREE char *filled = has_runs ? fill_in(text) : NULL;
    SR_CLOSE int requests = script_encode(filled ?: text);
    SR_WIRE struct sr_wire *wire = wire_from(requests);
    const struct stat before = status_of("home/old");
    receive_as_user(&(struct sr_receiver){wire, (char *)world.plan.destination, .journal = -1},
                    has_runs ? sr_receive_files : sr_receive_pass);
    if (!has_runs)
        return;
    const struct stat after = status_of("home/old");
    CHECK(after.st_ino == before.st_ino && after.st_size == before.st_size &&
          after.st_mode == before.st_mode &&
          sr_nanoseconds(after.st_mtim) == sr_nanoseconds(before.st_mtim));
}
