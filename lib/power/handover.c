/* Speaks the hand-over protocol on an abstract Unix socket. The client sends its request as
 * JSON, and the leader accepts it with one byte. The answer is one line: empty for a success, or
 * else the error. */
#include "lib/power/handover.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "lib/util/file.h"
#include "lib/util/json.h"
#include "lib/util/text.h"

enum { TIMEOUT_SECONDS = 3, MAX_REQUEST_BYTES = 16 << 20 };

void sr_handover_request_clear(struct sr_handover_request *request)
{
    sr_strv_clear(&request->names);
    sr_strv_clear(&request->wide);
}

/* An abstract name, which is free again however its holder ends. */
static struct sockaddr_un address_of(const struct sr_handover_socket *endpoint)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", endpoint->name);
    return address;
}

static bool set_timeouts(int fd)
{
    const struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    return setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0 &&
           setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0;
}

/* Any user of the host can take such a name, or call it. */
static bool is_same_user(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
           peer.uid == geteuid();
}

int sr_handover_listen(const struct sr_handover_socket *endpoint)
{
    const struct sockaddr_un address = address_of(endpoint);
    SR_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -1;
    return sr_take_fd(&fd);
}

static bool read_names(const cJSON *json, const char *member, struct sr_strv *names)
{
    const cJSON *name;
    cJSON_ArrayForEach (name, sr_json_at(json, member))
        if (!cJSON_IsString(name) || sr_strv_add(names, name->valuestring) < 0)
            return false;
    return true;
}

int sr_handover_accept(int listener, const struct sr_handover_socket *endpoint,
                       struct sr_handover_request *request)
{
    SR_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 || !is_same_user(fd) || !set_timeouts(fd))
        return -1;
    SR_FREE char *text = sr_file_read_fd(fd, MAX_REQUEST_BYTES, NULL);
    SR_JSON cJSON *json = cJSON_Parse(text);
    if (sr_equal(sr_json_text(json, "fingerprint"), endpoint->fingerprint) &&
        read_names(json, "names", &request->names) && read_names(json, "wide", &request->wide) &&
        sr_write_all(fd, "y", 1) == 0)
        return sr_take_fd(&fd);
    sr_handover_request_clear(request);
    return -1;
}

void sr_handover_answer(int fd, const char *failure)
{
    SR_FREE char *text = failure ? sr_printable(failure) : NULL;
    dprintf(fd, "%s\n", !failure ? "" : text && *text ? text : "failed");
}

static char *format_request(const struct sr_handover_socket *endpoint,
                            const struct sr_handover_request *request)
{
    SR_JSON cJSON *json = cJSON_CreateObject();
    bool is_whole = sr_json_put_text(json, "fingerprint", endpoint->fingerprint) &&
                    sr_json_put_texts(json, "names", &request->names) &&
                    sr_json_put_texts(json, "wide", &request->wide);
    return is_whole ? cJSON_PrintUnformatted(json) : NULL;
}

int sr_handover_offer(const struct sr_handover_socket *endpoint,
                      const struct sr_handover_request *request)
{
    const struct sockaddr_un address = address_of(endpoint);
    SR_FREE char *text = format_request(endpoint, request);
    SR_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (!text || fd < 0 || !set_timeouts(fd) ||
        connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 || !is_same_user(fd) ||
        sr_write_all(fd, text, strlen(text)) < 0 || shutdown(fd, SHUT_WR) < 0 ||
        read(fd, &(char){0}, 1) != 1 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0}, sizeof(struct timeval)) < 0)
        return -1;
    return sr_take_fd(&fd);
}

void sr_handover_await(int fd, const char *program, const char *hostlist)
{
    if (dup2(fd, STDIN_FILENO) == STDIN_FILENO)
        execl(SR_PKGLIBEXECDIR "/sregion-wait", "sregion-wait", program, hostlist, (char *)NULL);
}
