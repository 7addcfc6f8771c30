/* Builds ssh's arguments. ssh reads the admin's settings, and none of the user's. */
#include "node/route/ssh.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/util/file.h"
#include "lib/util/text.h"
#include "node/fs/path.h"
#include "node/route/user_key.h"

#define ADMINS_SETTINGS "/etc/ssh/ssh_config"
#define HOST_ALIAS "sregion-submit-host"

static const char *const common_options[] = {
    "ssh",
    "-aTx",
    "-oBatchMode=yes",
    "-oStrictHostKeyChecking=yes",
    "-oUpdateHostKeys=no",
    "-oClearAllForwardings=yes",
    "-oControlPersist=no",
    "-oServerAliveInterval=4",
    "-oServerAliveCountMax=3",
    "-oLogLevel=ERROR",
    NULL,
};

static const char *const named_options[] = {
    ("-F" ADMINS_SETTINGS),
    "-oUserKnownHostsFile=/dev/null",
    "-oConnectTimeout=10",
    NULL,
};

/* One key and one method, so that a failure counts once against the user. */
static const char *const submit_options[] = {
    ("-oHostKeyAlias=" HOST_ALIAS),
    "-oGlobalKnownHostsFile=/dev/null",
    "-oCheckHostIP=no",
    "-oVerifyHostKeyDNS=no",
    "-oPreferredAuthentications=publickey",
    "-oIdentitiesOnly=yes",
    "-oControlPath=none",
    "-oConnectionAttempts=1",
    "-oConnectTimeout=3",
    NULL,
};

/* The first value of a setting counts, so a site's policy wins. The key exchange that OpenSSH 9
 * prefers takes 0.2 s of CPU time. */
static const char cheap_settings[] =
    "Include " ADMINS_SETTINGS "\n"
    "KexAlgorithms curve25519-sha256,ecdh-sha2-nistp256,diffie-hellman-group16-sha512\n"
    "Ciphers aes128-gcm@openssh.com,aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,"
    "aes256-ctr\n";

static int add_all(struct sr_strv *argv, const char *const *words)
{
    for (; *words; words++)
        if (sr_strv_add(argv, *words) < 0)
            return -1;
    return 0;
}

/* Left to itself, ssh looks for some thirty files at home, at a round trip each. */
static int add_usual_keys(struct sr_strv *argv)
{
    static const char *const usual[] = {SR_USUAL_KEYS};
    SR_STRV struct sr_strv names = {0};
    const struct passwd *user = getpwuid(getuid());
    SR_FREE char *path = user ? sr_path_join(user->pw_dir, ".ssh") : NULL;
    SR_CLOSE int directory = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (directory < 0 || sr_list_names(directory, &names) < 0)
        return 0;
    for (size_t i = 0; i < SR_COUNT(usual); i++)
        if (sr_strv_has(&names, usual[i]) &&
            sr_strv_take(argv, sr_format("-i~/.ssh/%s", usual[i])) < 0)
            return -1;
    return 0;
}

int sr_ssh_to_named_host(struct sr_strv *argv, const char *host, const char *const *options)
{
    if (add_all(argv, common_options) < 0 || add_all(argv, named_options) < 0 ||
        add_all(argv, options) < 0 || add_usual_keys(argv) < 0)
        return -1;
    return add_all(argv, (const char *[]){"--", host, NULL});
}

/* ssh closes the descriptors that it inherits, so it opens ours. */
static int add_file(struct sr_strv *argv, const char *option, const char *text)
{
    int fd = memfd_create("ssh", MFD_CLOEXEC);
    if (fd < 0 || fchmod(fd, 0600) < 0 || sr_write_all(fd, text, strlen(text)) < 0) {
        sr_closep(&fd);
        return -1;
    }
    return sr_strv_take(argv, sr_format("%s/proc/%d/fd/%d", option, getpid(), fd));
}

int sr_ssh_to_submit_host(struct sr_strv *argv, const struct sr_submit_host *host,
                          const char *address, const char *key)
{
    SR_FREE char *known_hosts = NULL;
    sr_strv_foreach (host_key, &host->keys) {
        int type = (int)strcspn(host_key, ":");
        if (sr_append(&known_hosts, HOST_ALIAS " %.*s %s\n", type, host_key, host_key + type + 1) <
            0)
            return -1;
    }
    if (add_all(argv, common_options) < 0 || add_all(argv, submit_options) < 0 ||
        add_file(argv, "-F", cheap_settings) < 0 || add_file(argv, "-i", key) < 0 ||
        add_file(argv, "-oUserKnownHostsFile=", known_hosts ?: "") < 0 ||
        sr_strv_take(argv, sr_format("-p%d", host->port)) < 0)
        return -1;
    return add_all(argv, (const char *[]){"--", address, NULL});
}
