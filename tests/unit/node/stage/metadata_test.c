/* What a file at home keeps when the job changes it, and what the job's own files bring along. */
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/mount.h>
#include <sys/xattr.h>

#include "lib/util/file.h"
#include "node/fs/path.h"
#include "tests/unit/support/stage_world.h"

#define ACCESS "system.posix_acl_access"
#define DEFAULT "system.posix_acl_default"
#define LARGE "seq 300000"
#define FOR_BOTH_MODES for (enum mode mode = SCRATCH; mode <= OVERLAY && !new_world(NULL); mode++)

/* The other user may do all that the mask allows, and the owning group nothing. */
static void set_acl(const char *top, const char *name, const char *kind, unsigned mask)
{
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } acl = {{POSIX_ACL_XATTR_VERSION},
             {{ACL_USER_OBJ, mask | 6, 0},
              {ACL_USER, 7, OTHER_USER},
              {ACL_GROUP_OBJ, 0, 0},
              {ACL_MASK, mask, 0},
              {ACL_OTHER, 0, 0}}};
    SR_FREE char *path = sr_path_join(top, name);
    assert_return_code(setxattr(path, kind, &acl, sizeof(acl), 0), errno);
}

static void set_note(const char *top, const char *name)
{
    SR_FREE char *path = sr_path_join(top, name);
    int result = setxattr(path, "user.note", "a\0b", 3, 0);
    if (result < 0 && errno == EOPNOTSUPP) {
        print_message("tmpfs has user attributes only from Linux 6.6 on\n");
        skip();
    }
    assert_return_code(result, errno);
}

static bool has_attribute(const char *name, const char *attribute)
{
    SR_FREE char *path = sr_path_join(HOME, name);
    return getxattr(path, attribute, NULL, 0) > 0;
}

static void expect_access(const char *name, mode_t mode, bool has_acl)
{
    struct stat status;
    SR_FREE char *path = sr_path_join(HOME, name);
    assert_return_code(stat(path, &status), errno);
    if ((status.st_mode & ALLPERMS) != mode || has_attribute(name, ACCESS) != has_acl)
        fail_msg("%s has mode %o and %s ACL", name, status.st_mode & ALLPERMS,
                 has_attribute(name, ACCESS) ? "an" : "no");
}

static int open_at_home(const char *name, int flags)
{
    SR_FREE char *path = sr_path_join(HOME, name);
    int fd = open(path, flags | O_CLOEXEC);
    assert_return_code(fd, errno);
    return fd;
}

static int lock_at_home(const char *name)
{
    int fd = open_at_home(name, O_RDONLY);
    assert_return_code(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}), errno);
    return fd;
}

TEST(a_file_with_the_same_contents_is_not_replaced)
{
    FOR_BOTH_MODES
    {
        at_home("echo same | tee opened rewritten renamed >moded");
        as_root("ls -i >../before");
        struct job *job = start_watched_job(mode);
        in_job(job, "echo same | tee rewritten moded >t; mv t renamed; chmod 600 moded;"
                    "touch -d @1 rewritten");
        if (mode == OVERLAY)
            in_job(job, ": <>opened");
        finish(job);
        at_home("ls -i | cmp - ../before; test $(stat -c %Y rewritten) = 1");
        expect_access("moded", 0600, false);
        expect_no_notice(job);
    }
}

TEST(a_file_that_the_job_only_opened_may_change_at_home)
{
    at_home("echo old >db");
    struct job *job = start_watched_job(OVERLAY);
    in_job(job, ": <>db");
    at_home("echo home >db");
    finish(job);
    expect_home("db=home,");
}

TEST(a_change_keeps_the_owner_the_links_the_acl_and_the_attributes)
{
    static const char *const changes[] = {"echo new >>$f", "echo new >$f", LARGE " >$f",
                                          "echo n 1<>$f"};
    for (size_t i = 0; i < 3 * SR_COUNT(changes); i++) {
        new_world(NULL);
        at_home("echo old | tee linked acl >theirs; ln linked twin; chmod 664 theirs");
        as_root("chown 4343 theirs; mkdir closed; echo old >closed/f; chmod 666 closed/f");
        set_acl(HOME, "acl", ACCESS, 6);
        set_note(HOME, "acl");
        struct job *job = prepare_job(i % 3 ? OVERLAY : SCRATCH);
        assert_int_equal(stage_in(job, i % 3 == 1 ? "twin" : "linked,acl,theirs,closed/f"), 0);
        mount_job(job);
        watch_job(job);
        SR_FREE char *change =
            sr_format("for f in linked acl theirs closed/f; do %s; done", changes[i / 3]);
        SR_FREE char *check =
            sr_format("for f in twin acl theirs closed/f; do cmp $f %s/linked; done", job->view);
        in_job(job, change);
        finish(job);
        at_home(check);
        at_home("test linked -ef twin -a $(stat -c %u theirs) = 4343 -a $(ls -A | wc -l) = 5");
        expect_access("acl", 0660, true);
        assert_true(has_attribute("acl", "user.note"));
        expect_no_notice(job);
    }
}

TEST(scratch_keeps_the_same_for_a_file_that_it_never_saw)
{
    at_home("echo old | tee linked >acl; ln linked twin");
    set_acl(HOME, "acl", ACCESS, 6);
    struct job *job = start_watched_job(SCRATCH);
    in_job(job, "echo new | tee linked >acl");
    pass(job);
    in_job(job, "echo last | tee linked >acl");
    finish(job);
    expect_home("acl=last, acl.sregion-1-previous=old, linked=last, linked.sregion-1-previous=old, "
                "twin=last,");
    expect_access("acl", 0660, true);
}

TEST(a_file_that_the_job_replaced_leaves_its_links_as_they_were)
{
    at_home("for f in a b c d e; do echo old >$f; ln $f $f.twin; done; echo other >other");
    struct job *job = start_watched_job(OVERLAY);
    in_job(job, "sed -i s/old/new/ a; rm b; echo new >>b; cp -p c t; mv t c; echo new >>c;"
                "mv other d; echo new >>d; cp e t; mv t e; chmod 600 e");
    finish(job);
    expect_home("a=new, a.twin=old, b=new, b.twin=old, c=old,new, c.twin=old, d=other,new, "
                "d.twin=old, e=old, e.twin=old,");
    expect_access("e.twin", 0644, false);
    expect_no_notice(job);
}

TEST(a_renamed_file_stays_the_file_that_it_is)
{
    at_home("echo 1 >linked; echo 22 >log; echo 333 >theirs; echo 4444 >copied; ln linked twin");
    as_root("chown 4343 theirs; chmod 666 theirs");
    SR_CLOSE int log = open_at_home("log", O_WRONLY | O_APPEND);
    struct job *job = start_watched_job(OVERLAY);
    in_job(job, "mkdir d; mv linked theirs d; mv log log.1; echo new >log; cp -p copied copy");
    finish(job);
    dprintf(log, "late\n");
    expect_home(
        "copied=4444, copy=4444, d/ d/linked=1, d/theirs=333, log=new, log.1=22,late, twin=1,");
    at_home("test d/linked -ef twin -a $(stat -c %u d/theirs) = 4343 -a ! copy -ef copied");
    expect_no_notice(job);
}

TEST(the_second_version_of_a_renamed_file_is_not_taken_for_an_old_one)
{
    at_home("echo old >a");
    struct job *job = start_watched_job(OVERLAY);
    in_job(job, "mv a b");
    at_home("echo home >b");
    pass(job);
    in_job(job, "rm b.sregion-1-node");
    finish(job);
    expect_home("b=home, b.sregion-1-node=old,");
}

TEST(our_own_work_on_one_name_is_no_change_to_the_others)
{
    at_home("mkdir env; for f in env/f a c; do echo old >$f; ln $f $f.1; ln $f $f.2; done");
    struct job *job = start_watched_job(OVERLAY);
    in_job(job, "rm -r env; echo new >>a; rm a.1; chmod 600 a a.2; rm c");
    pass(job);
    in_job(job, "sed -i s/old/new/ c.1");
    pass(job);
    at_home("chmod 644 c.2");
    in_job(job, "rm c.2");
    finish(job);
    expect_home("a=old,new, a.2=old,new, c.1=new, c.2=old,");
    expect_access("a.2", 0600, false);
}

TEST(two_names_of_one_file_that_get_different_contents_keep_both)
{
    at_home("echo old >a; ln a b");
    struct job *job = start_watched_job(OVERLAY);
    in_job(job, "echo one >a; until [ b -nt a ]; do echo two >b; done");
    finish(job);
    expect_home("a=one, b=one, b.sregion-1-node=two,");
}

TEST(the_jobs_hard_links_arrive_as_links)
{
    FOR_BOTH_MODES
    {
        at_home("echo old >old; ln old twin");
        struct job *job = start_watched_job(mode);
        in_job(job, "mkdir d; echo 1 >f; for i in $(seq 40); do ln f d/$i; done");
        pass(job);
        in_job(job, "echo 2 >>d/7; ln f late; rm d/1; echo own >d/1");
        if (mode == OVERLAY)
            in_job(job, "ln old a; ln old z");
        finish(job);
        at_home("test $(stat -c %h f) = 41 -a \"$(cat late d/1 | xargs)\" = '1 2 own'");
        if (mode == OVERLAY)
            at_home("test a -ef twin -a z -ef twin");
        expect_no_notice(job);
    }
}

TEST(the_jobs_acls_and_attributes_arrive)
{
    FOR_BOTH_MODES
    {
        at_home("echo old >old");
        struct job *job = start_watched_job(mode);
        in_job(job, "mkdir d; echo 1 >d/f; echo old >old");
        pass(job);
        set_acl(job->view, "d", DEFAULT, 7);
        in_job(job, "echo 1 | tee new >d/inherits");
        for (const char *const *name = (const char *[]){"d/f", "old", "new", NULL}; *name; name++) {
            set_acl(job->view, *name, ACCESS, 4);
            set_note(job->view, *name);
        }
        finish(job);
        for (const char *const *name = (const char *[]){"d/f", "old", "new", NULL}; *name; name++) {
            expect_access(*name, 0640, true);
            assert_true(has_attribute(*name, "user.note"));
        }
        assert_true(has_attribute("d", DEFAULT));
        expect_access("d/inherits", 0660, true);
    }
}

TEST(an_acl_that_home_refuses_opens_nothing_to_the_group)
{
    assert_return_code(mount("ramfs", HOME, "ramfs", 0, NULL), errno);
    as_root("chown 4242 .");
    struct job *job = start_job(SCRATCH);
    in_job(job, "echo 1 >f");
    set_acl(job->view, "f", ACCESS, 6);
    finish(job);
    expect_access("f", 0600, false);
    expect_notice(job, "home refuses the ACL or attributes of \"f\"");
}

TEST(new_files_inherit_a_default_acl_as_they_would_at_home)
{
    FOR_BOTH_MODES
    {
        at_home("mkdir -p project/sub");
        set_acl(HOME, ".", DEFAULT, 7);
        set_acl(HOME, "project/sub", DEFAULT, 7);
        struct job *job = start_watched_job(mode);
        in_job(job, "mkdir -p new project/sub; mkdir -m 700 private; seq 20 | split -l1 - new/;"
                    "echo 1 | tee f own >project/sub/f; chmod 600 own; echo 1 >>appended;"
                    "head -c 9M /dev/zero >large; mv $(mktemp -p .) temporary");
        finish(job);
        for (const char *const *name =
                 (const char *[]){"f", "new/aa", "project/sub/f", "appended", "large", NULL};
             *name; name++)
            expect_access(*name, 0660, true);
        expect_access("new", 0770, true);
        expect_access("private", 0700, true);
        expect_access("own", 0600, true);
        expect_access("temporary", 0600, true);
    }
}

TEST(a_writer_at_home_loses_no_line)
{
    FOR_BOTH_MODES
    {
        at_home("echo start | tee log >redone");
        SR_CLOSE int log = open_at_home("log", O_WRONLY | O_APPEND);
        SR_CLOSE int redone = open_at_home("redone", O_WRONLY | O_APPEND);
        SR_CLOSE int lock = lock_at_home("log");
        struct job *job = prepare_job(mode);
        assert_int_equal(stage_in(job, "redone"), 0);
        mount_job(job);
        watch_job(job);
        in_job(job, "touch log; echo job >>log; echo job >redone");
        dprintf(log, "meanwhile\n");
        finish(job);
        dprintf(log, "end\n");
        dprintf(redone, "end\n");
        expect_home("log=start,meanwhile,job,end, redone=job,end,");
    }
}

TEST(a_merged_file_gets_the_jobs_mode_and_time)
{
    at_home("echo old >f");
    struct job *job = start_watched_job(OVERLAY);
    in_job(job, "echo job >>f; chmod 700 f; touch -d @1 f");
    finish(job);
    at_home("test $(stat -c %a:%Y f) = 700:1");
}

TEST(a_database_that_is_open_at_home_is_left_alone)
{
    at_home("echo old | tee db db-wal >db-shm");
    SR_CLOSE int lock = lock_at_home("db");
    struct job *job = start_watched_job(OVERLAY);
    in_job(job, "echo job 1<>db; echo job 1<>db-shm; rm db-wal");
    finish(job);
    expect_home(
        "db=old, db-shm=old, db-shm.sregion-1-node=job, db-wal=old, db.sregion-1-node=job,");
    expect_notice(job, "\"db\" is locked by a program at home");
}

TEST(a_change_in_place_needs_room_for_only_the_old_and_one_new_version)
{
    at_home("echo old >f; ln f twin");
    struct job *job = start_watched_job(OVERLAY);
    in_job(job, LARGE " >f; truncate -s 4M f");
    assert_return_code(mount(NULL, HOME, NULL, MS_REMOUNT, "size=3m"), errno);
    finish(job);
    at_home(LARGE " | cmp -n 1988895 - twin; test $(stat -c %s twin) = 4194304");
}

TEST(ledgers_without_modes_and_inodes_are_delivered)
{
    static const char opens[] = "f 0 0 0 0 0 0 0 0 4 0 0 0 0 0\0all\0\0"
                                "r 0 0 0 0 0 0 0 0 0 0 0 0 0 0\0/acl\0";
    at_home("echo old | tee all >acl");
    set_acl(HOME, "acl", ACCESS, 6);
    struct job *job = start_job(OVERLAY);
    SR_FREE char *path = sr_path_join(job->state, "appends.ledger");
    assert_return_code(sr_file_replace(path, opens, sizeof(opens), 0600, &job->error), errno);
    in_job(job, "echo job | tee acl >>all");
    at_home("echo home >>all; chmod 600 all");
    finish(job);
    expect_home("acl=job, all=old,home,job,");
    expect_access("acl", 0660, true);
    expect_access("all", 0600, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_file_with_the_same_contents_is_not_replaced),
        WORLD_TEST(a_file_that_the_job_only_opened_may_change_at_home),
        WORLD_TEST(a_change_keeps_the_owner_the_links_the_acl_and_the_attributes),
        WORLD_TEST(scratch_keeps_the_same_for_a_file_that_it_never_saw),
        WORLD_TEST(a_file_that_the_job_replaced_leaves_its_links_as_they_were),
        WORLD_TEST(a_renamed_file_stays_the_file_that_it_is),
        WORLD_TEST(the_second_version_of_a_renamed_file_is_not_taken_for_an_old_one),
        WORLD_TEST(our_own_work_on_one_name_is_no_change_to_the_others),
        WORLD_TEST(two_names_of_one_file_that_get_different_contents_keep_both),
        WORLD_TEST(the_jobs_hard_links_arrive_as_links),
        WORLD_TEST(the_jobs_acls_and_attributes_arrive),
        WORLD_TEST(an_acl_that_home_refuses_opens_nothing_to_the_group),
        WORLD_TEST(new_files_inherit_a_default_acl_as_they_would_at_home),
        WORLD_TEST(a_writer_at_home_loses_no_line),
        WORLD_TEST(a_merged_file_gets_the_jobs_mode_and_time),
        WORLD_TEST(a_database_that_is_open_at_home_is_left_alone),
        WORLD_TEST(a_change_in_place_needs_room_for_only_the_old_and_one_new_version),
        WORLD_TEST(ledgers_without_modes_and_inodes_are_delivered),
    };
    enter_namespace();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
