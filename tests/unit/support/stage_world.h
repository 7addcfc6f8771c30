/* What the staging tests share: a home on tmpfs, and jobs of an unprivileged user that work in a
 * real overlay or in scratch. All of it lies in a mount namespace of the test's own. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "lib/util/text.h"
#include "node/fs/user.h"
#include "node/stage/deliver.h"
#include "node/stream/sender.h"

#define WORLD "/tmp/world"
#define HOME WORLD "/home"

enum { USER = 4242, OTHER_USER = 4343 };

enum mode { SCRATCH, OVERLAY };

struct job {
    struct sr_delivery_plan plan;
    struct sr_delivery_totals totals; /* of the last pass */
    struct sr_error error;
    struct sr_route route;
    bool may_fall_back;
    pid_t watcher;
    struct sr_strv selection, markers, logs;
    char id[16], state[64], layers[64], upper[64], scratch[64];
    char view[64]; /* where it works */
};

/* Exits with 77, for a skipped test, without root's right to mount. */
void enter_namespace(void);

/* Ends all jobs and empties home. Both also serve as cmocka fixtures. */
int new_world(void **unused);
int end_world(void **unused);
#define TEST(name) static void name(void **unused __attribute__((unused)))
#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, new_world, end_world)

/* Jobs are numbered from 1, and run on "node". Their marker is ".exitcode". */
struct job *start_job(enum mode mode);
/* The same in parts. `paths` has commas between them. */
struct job *prepare_job(enum mode mode);
int stage_in(struct job *job, const char *paths);
void mount_job(struct job *job);

/* From now on the real watch sees how the job opens its files. */
void watch_job(struct job *job);
struct job *start_watched_job(enum mode mode);

/* Without that, records no more than that the job opens `path` with O_APPEND. */
void watch_appends(const struct job *job, const char *path);

/* With STAGE_ROUTE=stream, passes and stage-in go through a real receiver, though without ssh. */
#define RECEIVER "/tmp/sregion-receive"
void exec_receiver(const void *unused);
int deliver_by_route(struct job *job);
int try_pass(struct job *job, bool is_final);
void pass(struct job *job);   /* while the job runs */
void finish(struct job *job); /* the final pass */

/* Shell commands, which must succeed. All but the last run as the user. */
void in_job(const struct job *job, const char *script);
void at_home(const char *script);
void as_root(const char *script);

enum detail {
    CONTENTS, /* "dir/ dir/file=line,line, link->target" */
    MODES,    /* a line for each: the path, a hash of the content, and the mode */
    TIMES,    /* and the mtime */
    IDENTITY, /* and the inode and ctime */
};

/* Everything below the directory, in the order of the names. */
char *describe(const char *directory, enum detail detail);
void expect_home(const char *contents);
void expect_same(const char *found, const char *expected, const char *what);

char *notices_of(const struct job *job);
void expect_notice(const struct job *job, const char *text);
void expect_no_notice(const struct job *job);
void expect_error(const struct job *job, const char *text);
