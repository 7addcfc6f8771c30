/* The description of a job's submit host, which its user can forge. */
#include <arpa/inet.h>

#include "lib/job/submit_host.h"
#include "tests/unit/support/cloud_support.h"

#define NAME "name=login1.example "
#define RECEIVER "receiver=/usr/libexec/sregion/sregion-receive "
#define KEY "key=ssh-ed25519:AAAA+/=="
#define WHOLE NAME RECEIVER "port=2222 address=10.0.0.4 " KEY

static void what_was_written_is_read_and_newer_words_are_passed_over(void **state)
{
    (void)state;
    struct sr_error err;
    SR_SUBMIT_HOST struct sr_submit_host host = {0};
    assert_int_equal(sr_submit_host_parse(WHOLE " newer=-x address=10.0.0.4", &host, &err), 0);
    SR_FREE char *text = sr_submit_host_format(&host);
    assert_string_equal(text, WHOLE);
}

static void what_is_missing_or_is_not_plain_text_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {NULL, "does not say which host"},
        {"", "does not say which host"},
        {NAME, "login1.example has no sregion-receive"},
        {NAME RECEIVER, "has no sshd that listens"},
        {NAME RECEIVER "port=22 address=127.0.0.1 address=169.254.1.1 address=0.0.0.0 "
                       "address=224.0.0.1 " KEY,
         "has no sshd on an IPv4 address"},
        {NAME RECEIVER "port=22 address=10.0.0.4", "has no public host key"},
        {RECEIVER "port=22 address=10.0.0.4 " KEY, "malformed"},
        {"name=-oProxyCommand", "malformed"},
        {"name=a/../../b", "malformed"},
        {NAME "receiver=/bin/true;id", "malformed"},
        {NAME "receiver=-x", "malformed"},
        {WHOLE " name=again", "malformed"},
        {WHOLE " port=65536", "malformed"},
        {WHOLE " port=22x", "malformed"},
        {WHOLE " address=-oProxyCommand=id", "malformed"},
        {WHOLE " address=login1", "malformed"},
        {WHOLE " key=ssh-rsa:AAAA\n@revoked", "malformed"},
        {WHOLE " key=AAAA", "malformed"},
    };
    for (size_t i = 0; i < SR_COUNT(cases); i++) {
        struct sr_error err;
        SR_SUBMIT_HOST struct sr_submit_host host = {0};
        assert_int_equal(sr_submit_host_parse(cases[i][0], &host, &err), -1);
        assert_has(err.text, cases[i][1]);
    }
}

static void the_address_on_the_controllers_network_comes_first(void **state)
{
    (void)state;
    struct sr_error err;
    SR_SUBMIT_HOST struct sr_submit_host host = {0};
    assert_int_equal(sr_submit_host_parse(NAME RECEIVER "port=22 address=172.17.0.1 "
                                                        "address=10.9.0.1 address=10.1.0.7 " KEY,
                                          &host, &err),
                     0);
    sr_submit_host_sort_addresses(&host, (struct in_addr){inet_addr("10.1.0.4")});
    SR_FREE char *text = sr_submit_host_format(&host);
    assert_has(text, "address=10.1.0.7 address=10.9.0.1 address=172.17.0.1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_was_written_is_read_and_newer_words_are_passed_over),
        cmocka_unit_test(what_is_missing_or_is_not_plain_text_is_refused),
        cmocka_unit_test(the_address_on_the_controllers_network_comes_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
