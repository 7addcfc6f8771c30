#include "tests/unit/support/scripted_server.h"

#include <arpa/inet.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/util/file.h"
#include "tests/unit/support/cloud_support.h"

static char *expand(const char *text, const char *url)
{
    SR_FREE char *quoted = with_quotes(text ?: "");
    const char *mark = strchr(quoted, '@');
    return mark ? sr_format("%.*s%s%s", (int)(mark - quoted), quoted, url, mark + 1)
                : SR_TAKE(quoted);
}

static void send_reply(int fd, const struct scripted_reply *reply, const char *url)
{
    SR_FREE char *body = expand(reply->body, url);
    SR_FREE char *header = expand(reply->header ?: "Server: test", url);
    SR_FREE char *text = sr_format(
        "HTTP/1.1 %d X\r\n%s\r\nx-ms-request-id: id-%d\r\n%s: %zu\r\n\r\n%s%*s", reply->status,
        header, reply->status, reply->lacks_length ? "X-Length" : "Content-Length",
        strlen(body) + reply->padding + reply->withheld, body, (int)reply->padding, "");
    sr_write_all(fd, text, strlen(text));
    for (size_t i = 0; reply->drips && i < reply->withheld / 100 && dprintf(fd, "%100s", "") > 0;
         i++)
        usleep(25000);
}

/* The tests send no long bodies, so one read is one request. */
static void serve_connection(const struct scripted_server *server, int fd,
                             const struct scripted_reply **script)
{
    static int tokens;
    char head[8192];
    dprintf(server->log_fd, "connect\n");
    for (ssize_t length; (length = read(fd, head, sizeof(head) - 1)) > 0;) {
        head[length] = '\0';
        dprintf(server->log_fd, "%s", head);
        SR_FREE char *token = NULL;
        struct scripted_reply reply = **script;
        if (strstr(head, "/oauth2/token")) {
            token = sr_format("{'access_token':'token-%d','expires_in':3600}", ++tokens);
            reply = (struct scripted_reply){.status = 200, .body = token};
        } else if ((*script)[1].status) {
            (*script)++;
        }
        if (reply.status < 0)
            return;
        send_reply(fd, &reply, server->url);
        if (reply.then_hangs_up)
            return;
    }
}

void server_start(struct scripted_server *server, const struct scripted_reply *script)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    SR_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_true(bind(listener, (struct sockaddr *)&address, size) == 0 &&
                listen(listener, 8) == 0 &&
                getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    server->url = sr_format("http://127.0.0.1:%d", ntohs(address.sin_port));
    server->log_fd = memfd_create("requests", MFD_CLOEXEC);
    server->pid = fork();
    assert_true(server->pid >= 0);
    if (server->pid > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        SR_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        serve_connection(server, fd, &script);
    }
}

int server_saw(const struct scripted_server *server, const char *text)
{
    struct sr_error err;
    SR_FREE char *path = sr_format("/proc/self/fd/%d", server->log_fd);
    SR_FREE char *log = sr_file_read(path, 1 << 24, NULL, &err);
    int count = 0;
    assert_non_null(log);
    for (const char *at = log; at && (at = strstr(at, text)); at++)
        count++;
    return count;
}

void server_stop(struct scripted_server *server)
{
    kill(server->pid, SIGKILL);
    waitpid(server->pid, NULL, 0);
    sr_closep(&server->log_fd);
    free(server->url);
}
