/* Which of a user's keys count as authorized. ssh-keygen makes them. */
#include "lib/util/spawn.h"
#include "node/route/user_key.h"
#include "tests/unit/support/cloud_support.h"

static char home[] = "/tmp/user_key_test.XXXXXX";

/* In ~/.ssh. */
static void run(const char *script)
{
    struct sr_error err;
    SR_FREE char *whole = sr_format("set -e; cd %s; mkdir -p .ssh; cd .ssh; %s", home, script);
    const char *argv[] = {"sh", "-c", whole, NULL};
    if (sr_command_run(&(struct sr_command){.argv = argv}, NULL, &err) < 0)
        fail_msg("%s", err.text);
}

static void assert_found(const char *script, const char *beginning)
{
    struct sr_error err;
    run(script);
    SR_FREE char *key = sr_user_key_find(home, &err);
    if (!key)
        fail_msg("after %s: %s", script, err.text);
    assert_non_null(sr_after_prefix(key, beginning));
}

static void assert_refused(const char *script, const char *reason)
{
    struct sr_error err;
    run(script);
    assert_null(sr_user_key_find(home, &err));
    assert_has(err.text, reason);
}

#define OPENSSH "-----BEGIN OPENSSH"
#define NEW_KEY "rm -f ./*; ssh-keygen -q -t ed25519 -N '' -C 'a b' -f id_ed25519; "
#define WITH(options) "{ printf '%s ' '" options "'; cat id_ed25519.pub; } >authorized_keys"

static void a_key_must_be_in_authorized_keys(void **state)
{
    (void)state;
    assert_refused("rm -f ./*", "~/.ssh has no id_ed25519");
    assert_refused(NEW_KEY, "authorized_keys lacks id_ed25519.pub");
    assert_refused(WITH("#"), "lacks");
    assert_found(
        "{ printf '\\n# note\\nssh-rsa AAAA other\\n \\t'; cut -d' ' -f1,2 id_ed25519.pub |"
        "sed 's/$/\\r/'; } >authorized_keys; rm id_ed25519.pub",
        OPENSSH);
    assert_refused("chmod 644 id_ed25519", "open to other users");
    assert_refused("chmod 600 id_ed25519; sed -i 4,6d id_ed25519; truncate -s 130 id_ed25519",
                   "id_ed25519");
}

static void a_public_half_of_another_key_does_not_count(void **state)
{
    (void)state;
    assert_refused(NEW_KEY "mv id_ed25519.pub authorized_keys; rm id_ed25519;"
                           "ssh-keygen -q -t ed25519 -N '' -f id_ed25519;"
                           "cp authorized_keys id_ed25519.pub",
                   "lacks");
}

static void options_that_could_break_the_login_rule_a_key_out(void **state)
{
    (void)state;
    assert_found(NEW_KEY WITH("restrict,No-Pty,environment=\"A=b, \\\"command=c\""), OPENSSH);
    assert_refused(WITH("no-pty,command=\"rrsync -ro /\""), "with the option \"command\"");
    assert_refused("cat id_ed25519.pub >>authorized_keys", "with the option \"command\"");
    assert_refused(WITH("from=\"192.0.2.1\""), "with the option \"from\"");
    assert_refused(WITH("cert-authority"), "with the option \"cert-authority\"");
    assert_refused(WITH("environment=\"open"), "lacks");
}

static void a_key_with_a_passphrase_gives_way_to_one_without(void **state)
{
    (void)state;
    assert_refused("rm -f ./*; ssh-keygen -q -a 1 -t ed25519 -N secret -f id_ed25519;"
                   "cat ./*.pub >authorized_keys",
                   "id_ed25519 has a passphrase");
    assert_refused(
        "ssh-keygen -q -m PEM -t ecdsa -N secret -f id_ecdsa; cat ./*.pub >authorized_keys",
        "id_ecdsa has a passphrase");
    assert_found(
        "ssh-keygen -q -m PEM -t rsa -b 1024 -N '' -f id_rsa; cat ./*.pub >authorized_keys",
        "-----BEGIN RSA");
}

static void a_pipe_is_not_waited_for(void **state)
{
    (void)state;
    assert_refused(NEW_KEY "mkfifo authorized_keys id_rsa", "lacks");
}

static int make_home(void **state)
{
    (void)state;
    return mkdtemp(home) ? 0 : -1;
}

static int remove_home(void **state)
{
    (void)state;
    run("rm -r ../.ssh");
    return rmdir(home);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_must_be_in_authorized_keys),
        cmocka_unit_test(a_public_half_of_another_key_does_not_count),
        cmocka_unit_test(options_that_could_break_the_login_rule_a_key_out),
        cmocka_unit_test(a_key_with_a_passphrase_gives_way_to_one_without),
        cmocka_unit_test(a_pipe_is_not_waited_for),
    };
    return cmocka_run_group_tests(tests, make_home, remove_home);
}
