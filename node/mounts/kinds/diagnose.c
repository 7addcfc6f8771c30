/* The likely cause of a mount's failure, from the helper's messages and a try at the server. */
#include <inttypes.h>
#include <netdb.h>
#include <poll.h>
#include <regex.h>

#include "lib/util/clock.h"
#include "lib/util/text.h"
#include "node/mounts/kinds/kind.h"
#include "node/process/bounded.h"

enum { CONNECT_MS = 3000, PROBE_MS = 10000, QUOTED_BYTES = 400 };

#define NOT_RESOLVED "name not resolved"
#define CHECK_DNS "check the source, and the DNS zone's link to this region's network"
#define CHECK_ROUTE "check firewalls, security groups and the peering"

/* The first that matches counts. */
/* clang-format off */
static const struct symptom {
    const char *pattern;
    const char *cause;
    const char *fix;
} symptoms[] = {
    {"fusermount.*(not found|no such file)|/dev/fuse|fuse: device not found",
     "FUSE is not installed", "add fuse3 to the image"},
    {"unknown filesystem type|not supported by the system|No such device($|\n)",
     "this kernel lacks the file system", "check the type, and the image's modules"},
    {"unknown (shorthand )?flag|invalid argument \"|incorrect mount option|mount error\\(22\\)",
     "an option was refused", "check the options"},
    {"didn't find section in config file",
     "no such remote", "the credentials must be an rclone.conf that has it"},
    {"access denied by server",
     "no such share, or this node may not mount it", "check the source and the export's rules"},
    {"mount error\\(13\\)|Authentication ?Failed|Authorization[a-z]*(Failure|Mismatch)|"
     "InvalidAccessKeyId|SignatureDoesNotMatch|invalid_grant|Unauthorized|Forbidden|"
     "(Error|Response|status code):? 40[13]",
     "wrong key, or no access", "check the credentials, and the server's network rules"},
    {"mount error\\((2|6)\\)|reason given by server: No such file|ContainerNotFound|NoSuchBucket|"
     "FilesystemNotFound|bucket (does not|doesn't) exist|directory not found|(Error|Response):? 404|"
     "(mount\\.(nfs4?|lustre): |cannot open \")[^\n]*No such file",
     "no such share", "check the source"},
};

/* For where the server cannot be told from the source. */
static const struct symptom network_symptoms[] = {
    {"no such host|could not resolve|failed to resolve|dial tcp: lookup", NOT_RESOLVED, CHECK_DNS},
    {"connection refused|i/o timeout|no route to host|network is unreachable",
     "the server's port is blocked or closed", CHECK_ROUTE},
};
/* clang-format on */

static bool recognize(const struct symptom *known, size_t count, const char *source,
                      const char *messages, struct sr_error *err)
{
    for (size_t i = 0; i < count; i++) {
        regex_t compiled;
        if (regcomp(&compiled, known[i].pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
            continue;
        bool matches = regexec(&compiled, messages, 0, NULL, 0) == 0;
        regfree(&compiled);
        if (matches) {
            sr_error_set(err, "%s (%s); %s", known[i].cause, source, known[i].fix);
            return true;
        }
    }
    return false;
}

/* From //HOST/..., HOST:/... or a URL. The host may be an IPv6 address in brackets. */
static void parse_server(const char *text, struct sr_server *server)
{
    const char *scheme_end = strstr(text, "://");
    const char *host = scheme_end ? scheme_end + strlen("://") : text + strspn(text, "/");
    bool has_brackets = *host == '[';
    size_t length = has_brackets ? strcspn(++host, "]") : strcspn(host, ":/");
    const char *after = host + length + (has_brackets && host[length]);
    server->host = length ? strndup(host, length) : NULL;
    if (scheme_end && *after == ':')
        server->port = (int)strtol(after + 1, NULL, 10);
    else if (scheme_end)
        server->port = sr_after_prefix(text, "http:") ? 80 : 443;
}

void sr_find_host(const struct sr_share_spec *spec, struct sr_server *server)
{
    SR_FREE char *port = sr_spec_option(spec, "port");
    server->port = (port ? (int)strtol(port, NULL, 10) : 0) ?: spec->kind->port;
    parse_server(spec->source, server);
}

/* Other networks than TCP cannot be tried with a socket. */
void sr_find_lustre_server(const struct sr_share_spec *spec, struct sr_server *server)
{
    size_t length = strcspn(spec->source, "@");
    if (sr_after_prefix(spec->source + length, "@tcp"))
        *server = (struct sr_server){strndup(spec->source, length), spec->kind->port};
}

void sr_find_gcs_server(const struct sr_share_spec *spec, struct sr_server *server)
{
    SR_FREE char *endpoint = sr_spec_option(spec, "custom-endpoint");
    if (!endpoint || strstr(endpoint, "://"))
        parse_server(endpoint ?: "https://storage.googleapis.com", server);
}

/* Returns 0 or the error's number. */
static int try_address(const struct addrinfo *address)
{
    SR_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
        return errno;
    int failure = ETIMEDOUT;
    if (poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, CONNECT_MS) > 0)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
    return failure;
}

static int try_server(const void *context, struct sr_error *err)
{
    const struct sr_server *server = context;
    struct addrinfo *addresses = NULL;
    SR_FREE char *port = sr_format("%d", server->port);
    if (getaddrinfo(server->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses))
        return sr_fail(err, NOT_RESOLVED " (%s); " CHECK_DNS, server->host);
    int failure = try_address(addresses);
    freeaddrinfo(addresses);
    if (!failure)
        return 0;
    return sr_fail(err, "port %d is blocked or closed (%s: %s); " CHECK_ROUTE, server->port,
                   server->host, strerror(failure));
}

static bool is_unreachable(const struct sr_share_spec *spec, struct sr_error *err)
{
    struct sr_server server = {0};
    if (spec->kind->find_server)
        spec->kind->find_server(spec, &server);
    SR_FREE char *host = server.host;
    if (!host)
        return false;
    int result =
        sr_run_bounded((struct sr_bounded){try_server, &server, sr_now_ms() + PROBE_MS}, NULL, err);
    /* Connecting has a shorter limit of its own. */
    if (result == SR_TIMED_OUT)
        sr_error_set(err, NOT_RESOLVED " (%s): DNS does not answer", host);
    return result < 0;
}

int sr_share_diagnose(const struct sr_share *share, const char *messages, bool has_timed_out,
                      struct sr_error *err)
{
    const struct sr_share_spec spec = sr_share_spec_of(share);
    messages = messages ?: "";
    if (recognize(symptoms, SR_COUNT(symptoms), spec.source, messages, err) ||
        is_unreachable(&spec, err) ||
        recognize(network_symptoms, SR_COUNT(network_symptoms), spec.source, messages, err))
        return -1;
    /* gcsfuse tries again without a word when it is refused for want of a login. */
    if (has_timed_out)
        return sr_fail(err, "no answer in %" PRId64 " s (%s); check the server%s, or raise timeout",
                       share->mount->timeout, spec.source,
                       spec.kind->is_fuse ? " and the credentials" : "");
    /* A program's last messages say why it gave up. */
    size_t length = strlen(messages);
    SR_FREE char *line =
        sr_printable(messages + (length > QUOTED_BYTES ? length - QUOTED_BYTES : 0));
    return sr_fail(err, "%s", line && *line ? line : "the helper failed without a word");
}
