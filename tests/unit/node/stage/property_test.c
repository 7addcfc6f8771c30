/* Random jobs. STAGE_SEED=N runs one seed and prints its steps; STAGE_SEEDS=N runs that many. */
#include "tests/unit/support/stage_random.h"
#include "tests/unit/support/stage_world.h"

#define DIRECT WORLD "/direct"

enum { SEEDS = 60, ROUNDS = 5, MOST_IN_A_ROUND = 16, HASH_DIGITS = 16, LARGE_EVERY = 30 };

static unsigned long seed;

static void for_each_seed(void (*run)(enum mode), enum mode mode)
{
    const char *one = getenv("STAGE_SEED");
    const char *count = getenv("STAGE_SEEDS");
    unsigned long first = one ? strtoul(one, NULL, 10) : 1;
    unsigned long last = one ? first : count ? strtoul(count, NULL, 10) : SEEDS;
    for (seed = first; seed <= last; seed++) {
        new_world(NULL);
        seed_random(seed);
        run(mode);
    }
    seed = 0;
}

static int name_failed_seed(void **unused)
{
    if (seed)
        fprintf(stderr, "failed with STAGE_SEED=%lu\n", seed);
    return end_world(unused);
}

static void expect_tree(const char *tree, enum detail detail, const char *expected,
                        const char *what)
{
    SR_FREE char *found = describe(tree, detail);
    expect_same(found, expected, what);
}

static void deliver_twice(struct job *job, void (*deliver)(struct job *))
{
    if (getenv("STAGE_SEED"))
        fputs("a pass\n", stderr);
    deliver(job);
    SR_FREE char *after = describe(HOME, IDENTITY);
    deliver(job);
    expect_tree(HOME, IDENTITY, after, "a pass with nothing new changed home");
}

/* Random files are small. These take several messages of the stream, and the second a spool. */
static void write_large_files(const char *tree)
{
    SR_FREE char *script =
        sr_format("cd %s; seq %lu 99999 >long; echo %lu | dd of=sparse bs=1M seek=9 status=none",
                  tree, seed, seed);
    at_home(script);
}

static void run_beside_direct(enum mode mode)
{
    assert_return_code(mkdir(DIRECT, 0700) | chown(DIRECT, USER, USER), errno);
    if (mode == OVERLAY)
        fill_randomly(HOME, DIRECT);
    struct job *job = prepare_job(mode);
    /* This fails where the user cannot read it all, and leaves a part staged in. */
    if (mode == OVERLAY && seed % 4 == 0 && stage_in(job, ".") < 0)
        job = prepare_job(mode);
    mount_job(job);
    if (seed % 3)
        watch_job(job);
    for (int round = 0; round < ROUNDS; round++) {
        work_randomly(job->view, DIRECT, 1 + (int)random_below(MOST_IN_A_ROUND));
        if (random_below(3))
            pass(job);
    }
    work_randomly(job->view, DIRECT, (int)random_below(MOST_IN_A_ROUND));
    if (seed % LARGE_EVERY == 0) {
        write_large_files(job->view);
        write_large_files(DIRECT);
    }
    SR_FREE char *direct = describe(DIRECT, MODES);
    SR_FREE char *view = describe(job->view, TIMES);
    expect_tree(job->view, MODES, direct, "the passes changed what the job sees");
    deliver_twice(job, finish);
    expect_tree(HOME, MODES, direct, "home differs from doing the same directly");
    expect_tree(HOME, TIMES, view, "the times at home are not the job's");
    job->plan.destination = "/nonexistent";
    finish(job);
}

/* The user must be able to read all of it, and a copy in scratch is always open to its owner. */
static void run_stage_in(enum mode mode)
{
    fill_randomly(HOME, NULL);
    work_randomly(HOME, NULL, (int)random_below(MOST_IN_A_ROUND));
    as_root("chmod -R u+rwX .");
    if (seed % LARGE_EVERY == 0)
        write_large_files(HOME);
    SR_FREE char *source = describe(HOME, TIMES);
    SR_FREE char *untouched = describe(HOME, IDENTITY);
    struct job *job = prepare_job(mode);
    if (stage_in(job, ".") < 0)
        fail_msg("%s", job->error.text);
    expect_tree(job->plan.tree, TIMES, source, "the copy differs from home");
    mount_job(job);
    finish(job);
    expect_tree(HOME, IDENTITY, untouched, "inputs that the job left alone changed home");
}

/* A tree's regular files, each in four ways. */
struct files {
    struct sr_strv contents; /* the hash */
    struct sr_strv copies;   /* the hash and inode */
    struct sr_strv states;   /* the ctime and inode */
    struct sr_strv lines;    /* all that describe() says */
};

static void files_clear(struct files *files)
{
    sr_strv_clear(&files->contents);
    sr_strv_clear(&files->copies);
    sr_strv_clear(&files->states);
    sr_strv_clear(&files->lines);
}

static const char *word_from_end(char *line)
{
    char *space = strrchr(line, ' ');
    *space = '\0';
    return space + 1;
}

static struct files list_files(const char *tree)
{
    struct files files = {0};
    SR_FREE char *text = describe(tree, IDENTITY);
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        SR_FREE char *whole = strdup(line);
        const char *words[4]; /* ctime, inode, mtime, mode */
        for (size_t i = 0; i < SR_COUNT(words); i++)
            words[i] = word_from_end(line);
        const char *hash = line + strlen(line) - HASH_DIGITS;
        if (!S_ISREG(strtoul(words[3], NULL, 8)))
            continue;
        sr_strv_add(&files.contents, hash);
        sr_strv_take(&files.copies, sr_format("%s %s", hash, words[1]));
        sr_strv_take(&files.states, sr_format("%s %s", words[0], words[1]));
        sr_strv_add(&files.lines, whole);
    }
    return files;
}

struct history {
    struct sr_strv precious; /* copies that home's side made or changed, which must stay */
    struct sr_strv spoilt;   /* contents that home's side moved, changed or removed */
};

static void work_at_home(struct history *history)
{
    SR_CLEANUP(files_clear) struct files before = list_files(HOME);
    work_randomly(HOME, NULL, 1);
    SR_CLEANUP(files_clear) struct files after = list_files(HOME);
    for (size_t i = 0; i < after.lines.count; i++)
        if (!sr_strv_has(&before.states, after.states.items[i]))
            sr_strv_add(&history->precious, after.copies.items[i]);
    for (size_t i = 0; i < before.lines.count; i++)
        if (!sr_strv_has(&after.lines, before.lines.items[i]))
            sr_strv_add(&history->spoilt, before.contents.items[i]);
}

static void pass_losing_nothing(struct job *job, bool is_final, const struct history *history)
{
    SR_CLEANUP(files_clear) struct files before = list_files(HOME);
    SR_CLEANUP(files_clear) struct files written = list_files(job->plan.tree);
    deliver_twice(job, is_final ? finish : pass);
    SR_CLEANUP(files_clear) struct files after = list_files(HOME);
    for (size_t i = 0; i < before.lines.count; i++)
        if (sr_strv_has(&history->precious, before.copies.items[i]) &&
            !sr_strv_has(&after.contents, before.contents.items[i]))
            fail_msg("home's version is lost: %s", before.lines.items[i]);
    for (size_t i = 0; is_final && i < written.lines.count; i++)
        if (!sr_strv_has(&history->spoilt, written.contents.items[i]) &&
            !sr_strv_has(&after.contents, written.contents.items[i]))
            fail_msg("the job's version is lost: %s", written.lines.items[i]);
}

static void run_with_busy_home(enum mode mode)
{
    struct history history = {0};
    fill_randomly(HOME, NULL);
    SR_CLEANUP(files_clear) struct files old = list_files(HOME);
    if (mode == SCRATCH)
        sr_strv_foreach (copy, &old.copies)
            sr_strv_add(&history.precious, copy);
    struct job *job = start_job(mode);
    for (int round = 1; round <= ROUNDS; round++) {
        work_randomly(job->view, NULL, 1 + (int)random_below(MOST_IN_A_ROUND));
        for (unsigned i = random_below(MOST_IN_A_ROUND / 2); i > 0; i--)
            work_at_home(&history);
        if (round == ROUNDS || random_below(3))
            pass_losing_nothing(job, round == ROUNDS, &history);
    }
    sr_strv_clear(&history.precious);
    sr_strv_clear(&history.spoilt);
}

TEST(an_overlay_ends_as_if_done_directly)
{
    for_each_seed(run_beside_direct, OVERLAY);
}

TEST(scratch_ends_as_if_done_directly)
{
    for_each_seed(run_beside_direct, SCRATCH);
}

TEST(inputs_arrive_as_they_are_and_stay)
{
    for_each_seed(run_stage_in, OVERLAY);
    for_each_seed(run_stage_in, SCRATCH);
}

TEST(an_overlay_and_a_busy_home_lose_nothing)
{
    for_each_seed(run_with_busy_home, OVERLAY);
}

TEST(scratch_and_a_busy_home_lose_nothing)
{
    for_each_seed(run_with_busy_home, SCRATCH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(an_overlay_ends_as_if_done_directly, name_failed_seed),
        cmocka_unit_test_teardown(scratch_ends_as_if_done_directly, name_failed_seed),
        cmocka_unit_test_teardown(inputs_arrive_as_they_are_and_stay, name_failed_seed),
        cmocka_unit_test_teardown(an_overlay_and_a_busy_home_lose_nothing, name_failed_seed),
        cmocka_unit_test_teardown(scratch_and_a_busy_home_lose_nothing, name_failed_seed),
    };
    enter_namespace();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
