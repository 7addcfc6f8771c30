/* Finds this host's sshd, its addresses and its public keys, with the rights of any user. */
#include "lib/job/this_host.h"

#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <strings.h>

#include "lib/util/file.h"
#include "lib/util/text.h"

#define BLANKS " \t\r\n"

enum { USUAL_PORT = 22, MAX_INCLUDE_DEPTH = 4, MAX_KEY_BYTES = 4096, MAX_KEYS = 3 };

struct sshd_config {
    const char *directory;
    struct sr_strv ports;
    struct sr_strv host_keys;
};

static void read_config(struct sshd_config *config, const char *pattern, int depth);

static void take_setting(struct sshd_config *config, const char *keyword, const char *value,
                         int depth)
{
    const char *colon = strchr(strchr(value, ']') ?: value, ':');
    if (strcasecmp(keyword, "Include") == 0)
        read_config(config, value, depth + 1);
    else if (strcasecmp(keyword, "Port") == 0)
        sr_strv_add_unique(&config->ports, value);
    else if (strcasecmp(keyword, "ListenAddress") == 0 && colon && !strchr(colon + 1, ':'))
        sr_strv_add_unique(&config->ports, colon + 1);
    else if (strcasecmp(keyword, "HostKey") == 0)
        sr_strv_add_unique(&config->host_keys, value);
}

/* Some systems let only root read these files. sshd's defaults must then do. */
static void read_config(struct sshd_config *config, const char *pattern, int depth)
{
    glob_t found;
    SR_FREE char *whole =
        *pattern == '/' ? strdup(pattern) : sr_format("%s/%s", config->directory, pattern);
    if (depth > MAX_INCLUDE_DEPTH || !whole || glob(whole, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        SR_FCLOSE FILE *file = fopen(found.gl_pathv[i], "re");
        SR_FREE char *line = NULL;
        for (size_t size = 0; file && getline(&line, &size, file) >= 0;) {
            char *rest;
            line[strcspn(line, "#")] = '\0';
            const char *keyword = strtok_r(line, BLANKS "=", &rest);
            for (const char *value; keyword && (value = strtok_r(NULL, BLANKS "=\"", &rest));)
                take_setting(config, keyword, value, depth);
        }
    }
    globfree(&found);
}

static void add_all_addresses(struct sr_submit_host *host)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET && one->ifa_flags & IFF_RUNNING)
            sr_submit_host_add_address(host, ((struct sockaddr_in *)one->ifa_addr)->sin_addr);
    freeifaddrs(all);
}

/* Listeners come first in the table. The kernel is slow to list the rest, and with a small buffer
 * it does not begin to. */
static void add_listeners(struct sr_submit_host *host, const char *path, long port)
{
    char buffer[128], line[256], address[33], local_port[5], state[3], uid[11];
    SR_FCLOSE FILE *table = fopen(path, "re");
    if (!table || setvbuf(table, buffer, _IOFBF, sizeof(buffer)) != 0 ||
        !fgets(line, sizeof(line), table))
        return;
    while (fgets(line, sizeof(line), table) &&
           sscanf(line, "%*s %32[^:]:%4s %*s %2s %*s %*s %*s %10s", address, local_port, state,
                  uid) == 4 &&
           strtol(state, NULL, 16) == TCP_LISTEN) {
        if (strtol(local_port, NULL, 16) != port || !sr_equal(uid, "0"))
            continue;
        host->port = (int)port;
        if (!address[strspn(address, "0")]) {
            add_all_addresses(host);
            return;
        }
        if (strlen(address) == 2 * sizeof(struct in_addr))
            sr_submit_host_add_address(host, (struct in_addr){strtoul(address, NULL, 16)});
    }
}

/* Where systemd listens for sshd, one IPv6 socket serves IPv4 too. */
static void find_sshd(struct sr_submit_host *host, long port)
{
    if (!host->address_count)
        add_listeners(host, "/proc/net/tcp", port);
    if (!host->address_count)
        add_listeners(host, "/proc/net/tcp6", port);
}

static void add_key(struct sr_submit_host *host, const char *private_path)
{
    struct sr_error ignored;
    char *rest;
    SR_FREE char *path = sr_format("%s.pub", private_path);
    SR_FREE char *text = path ? sr_file_read(path, MAX_KEY_BYTES, NULL, &ignored) : NULL;
    const char *type = text ? strtok_r(text, BLANKS, &rest) : NULL;
    const char *key = type ? strtok_r(NULL, BLANKS, &rest) : NULL;
    if (key && host->keys.count < MAX_KEYS)
        sr_strv_take(&host->keys, sr_format("%s:%s", type, key));
}

static void add_keys(struct sr_submit_host *host, struct sshd_config *config)
{
    static const char *const usual[] = {"ed25519", "ecdsa", "rsa"};
    sr_strv_foreach (path, &config->host_keys)
        add_key(host, path);
    for (size_t i = 0; i < SR_COUNT(usual) && !config->host_keys.count; i++) {
        SR_FREE char *path = sr_format("%s/ssh_host_%s_key", config->directory, usual[i]);
        /* An RSA key is long, and every job would carry it. */
        if (path && (!host->keys.count || !sr_equal(usual[i], "rsa")))
            add_key(host, path);
    }
}

static void describe_sshd(struct sr_submit_host *host, const char *ssh_dir)
{
    struct sshd_config config = {.directory = ssh_dir};
    read_config(&config, "sshd_config", 0);
    sr_strv_foreach (port, &config.ports)
        find_sshd(host, strtol(port, NULL, 10));
    if (!config.ports.count)
        find_sshd(host, USUAL_PORT);
    if (host->address_count)
        add_keys(host, &config);
    sr_strv_clear(&config.ports);
    sr_strv_clear(&config.host_keys);
}

char *sr_describe_this_host(const char *ssh_dir, const char *receiver)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof(name) - 1);
    SR_SUBMIT_HOST struct sr_submit_host host = {.name = strdup(name)};
    if (access(receiver, X_OK) == 0 && (host.receiver = strdup(receiver)))
        describe_sshd(&host, ssh_dir);
    return host.name ? sr_submit_host_format(&host) : NULL;
}
