/* sregion check: which route the files of a job in a remote region take. It logs in nowhere. */
#include <arpa/inet.h>
#include <pwd.h>

#include "cli/check/check.h"
#include "lib/job/this_host.h"
#include "lib/util/text.h"
#include "node/route/failures.h"
#include "node/route/user_key.h"

static void check_caller(const struct sr_submit_host *host, struct sr_findings *findings)
{
    struct sr_error err;
    const struct passwd *user = getuid() == 0 ? NULL : getpwuid(getuid());
    if (!user)
        return;
    const struct sr_subject subject = sr_subject(findings, "route", "%s", user->pw_name);
    SR_FREE char *key = sr_user_key_find(user->pw_dir, &err);
    if (!key) {
        sr_find(&subject, SR_VERDICT_WARNING, "the mount: %s", err.text);
        sr_advise(&subject, "for the stream, make a key without a passphrase with `ssh-keygen -t "
                            "ed25519`, and add ~/.ssh/id_ed25519.pub to ~/.ssh/authorized_keys");
        return;
    }
    SR_FAILURES struct sr_failures failures = {user->pw_dir, .host = host->name};
    sr_failures_load(&failures);
    for (size_t i = 0; i < host->address_count; i++) {
        if (sr_failures_check(&failures, inet_ntoa(host->addresses[i]), &err) == 0) {
            sr_find(&subject, SR_VERDICT_OK, "the stream, with the user's own key");
            return;
        }
    }
    SR_FREE char *printable = sr_printable(err.text);
    sr_find(&subject, SR_VERDICT_WARNING, "the mount: %s", printable ?: "a login has failed");
    sr_advise(&subject, "see that ssh from a node to %s works without a prompt", host->name);
}

static void check_this_host(const struct sr_subject *subject)
{
    struct sr_error err;
    SR_SUBMIT_HOST struct sr_submit_host host = {0};
    SR_FREE char *description = sr_describe_this_host(SR_SSH_DIR, SR_RECEIVER_PROGRAM);
    if ((description ? sr_submit_host_parse(description, &host, &err) : sr_fail_memory(&err)) < 0) {
        sr_find(subject, SR_VERDICT_WARNING, "the mount, for jobs that are submitted here: %s",
                err.text);
        sr_advise(subject, "for the quicker stream, run sshd and sregion where users submit jobs, "
                           "or set stream_host");
        return;
    }
    sr_find(subject, SR_VERDICT_OK,
            "the stream to %s, port %d, for jobs from here whose user has authorized an own key",
            host.name, host.port);
    check_caller(&host, subject->findings);
}

void sr_check_route(struct sr_config *config, struct sr_findings *findings)
{
    const struct sr_subject subject = {findings, "route", "stream_host"};
    if (config->region_count == 1)
        return;
    if (config->node.stream_choice == SR_STREAM_AUTO)
        check_this_host(&subject);
    else if (config->node.stream_host)
        sr_find(&subject, SR_VERDICT_OK, "the stream to %s, for users who can log in there",
                config->node.stream_host);
    else
        sr_find(&subject, SR_VERDICT_OK, "the mount: stream_host is none");
}
