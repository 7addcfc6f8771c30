/* Logs in to Azure, renews the token before it expires, and shares it with other programs
 * through the state directory. */
#include "lib/azure/token.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/state/shared.h"
#include "lib/util/backoff.h"
#include "lib/util/clock.h"
#include "lib/util/file.h"
#include "lib/util/task.h"
#include "lib/util/text.h"

enum {
    MAX_ATTEMPTS = 8, /* 91 s in all: the metadata service may be away for 70 */
    LONGEST_WAIT_MS = 60000,
    MAX_SECRET_BYTES = 64 << 10,
    REFRESH_MARGIN_SECONDS = 300,
    FAILURE_MEMORY_MS = 30000, /* so that a thousand nodes do not each repeat a refused login */
};

static bool fits_in_header(const char *text)
{
    for (const char *c = text; *c; c++)
        if (!isgraph((unsigned char)*c))
            return false;
    return *text != '\0';
}

static bool set_token(struct sr_token *token, const char *text, time_t refresh_at,
                      time_t expires_at)
{
    char *copy = text && fits_in_header(text) ? strdup(text) : NULL;
    if (!copy)
        return false;
    free(token->text);
    *token = (struct sr_token){copy, refresh_at, expires_at};
    return true;
}

bool sr_token_parse(const cJSON *reply, time_t now, struct sr_token *token)
{
    /* The metadata service counts expires_in from when it cached the token. */
    time_t expires_at =
        sr_json_integer(reply, "expires_on") ?: now + sr_json_integer(reply, "expires_in");
    time_t margin = MIN(REFRESH_MARGIN_SECONDS, (expires_at - now) / 2);
    return expires_at > now &&
           set_token(token, sr_json_text(reply, "access_token"), expires_at - margin, expires_at);
}

/* Read for each login, because such files are rotated. */
static char *read_secret(const char *path, struct sr_error *err)
{
    struct stat status;
    SR_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    SR_FREE char *text = fd < 0 ? NULL : sr_file_read_fd(fd, MAX_SECRET_BYTES, NULL);
    if (!text || fstat(fd, &status) < 0) {
        sr_error_set(err, "cannot read \"%s\": %m; Slurm's user must be able to", path);
        return NULL;
    }
    text[strcspn(text, "\r\n")] = '\0';
    if (status.st_mode & S_IRWXO)
        sr_error_set(err, "\"%s\" is open to other users; run chmod o= on it", path);
    else if (!*text)
        sr_error_set(err, "\"%s\" is empty", path);
    else
        return SR_TAKE(text);
    return NULL;
}

static int ask_login(const struct sr_credential *credential, struct sr_http_reply *reply,
                     struct sr_outcome *outcome)
{
    const struct sr_azure_config *azure = credential->azure;
    bool federated = azure->auth == SR_AUTH_FEDERATED_TOKEN;
    SR_FREE char *secret = read_secret(
        federated ? azure->federated_token_file : azure->client_secret_file, &outcome->error);
    if (!secret) {
        outcome->failure = SR_FAILURE_CONFIG;
        return -1;
    }
    SR_FREE char *url = sr_format("%s/%s/oauth2/v2.0/token", azure->login_endpoint, azure->tenant);
    SR_FREE char *scope = sr_format("%s/.default", credential->resource);
    SR_FREE char *form = strdup("grant_type=client_credentials");
    if (!url || !scope || !form || sr_url_add_parameter(&form, "client_id", azure->client_id) < 0 ||
        sr_url_add_parameter(&form, "scope", scope) < 0 ||
        sr_url_add_parameter(&form, federated ? "client_assertion" : "client_secret", secret) < 0 ||
        (federated &&
         sr_url_add_parameter(&form, "client_assertion_type",
                              "urn:ietf:params:oauth:client-assertion-type:jwt-bearer") < 0))
        return sr_fail_no_memory(outcome);
    const struct sr_http_request request = {.method = "POST", .url = url, .body = form};
    return sr_http_send(credential->http, &request, reply, outcome);
}

static int ask_metadata(const struct sr_credential *credential, struct sr_http_reply *reply,
                        struct sr_outcome *outcome)
{
    const struct sr_azure_config *azure = credential->azure;
    const char *identity = credential->identity ?: azure->client_id;
    SR_FREE char *url = sr_format("%s/metadata/identity/oauth2/token?api-version=2018-02-01",
                                  azure->metadata_endpoint);
    if (!url || sr_url_add_parameter(&url, "resource", credential->resource) < 0 ||
        (identity && sr_url_add_parameter(&url, credential->identity ? "msi_res_id" : "client_id",
                                          identity) < 0))
        return sr_fail_no_memory(outcome);
    const struct sr_http_request request = {
        .method = "GET", .url = url, .headers = {"Metadata: true"}, .no_proxy = true};
    return sr_http_send(credential->http, &request, reply, outcome);
}

static int ask_once(struct sr_credential *credential, struct sr_http_reply *reply,
                    struct sr_outcome *outcome)
{
    bool managed = credential->azure->auth == SR_AUTH_MANAGED_IDENTITY;
    if ((managed ? ask_metadata : ask_login)(credential, reply, outcome) < 0)
        return -1;
    long status = reply->status;
    SR_JSON cJSON *body = cJSON_Parse(reply->body);
    if (status == 200 && sr_token_parse(body, time(NULL), &credential->token))
        return 0;
    if (status == 200)
        return sr_fail_as(outcome, SR_FAILURE_TRANSIENT,
                          "the reply holds no token that is valid now; check this host's clock");
    const char *cause = sr_json_text(body, "error_description") ?: "no details";
    /* A new VM can boot before the metadata service knows its identity. */
    bool is_early = credential->identity && strcasestr(cause, "Identity not found");
    bool passes = is_early || status == 408 || status == 429 || status >= 500 ||
                  (managed && (status == 404 || status == 410));
    return sr_fail_as(outcome, passes ? SR_FAILURE_TRANSIENT : SR_FAILURE_CONFIG,
                      "%.100s (HTTP status %ld): %.1000s%s",
                      sr_json_text(body, "error") ?: "refused", status, cause,
                      passes ? "" : "; check the identity and the auth settings in [azure]");
}

static int fetch(struct sr_credential *credential, int attempts, struct sr_outcome *outcome)
{
    SR_HTTP_REPLY struct sr_http_reply reply = {0};
    for (int failures = 1; ask_once(credential, &reply, outcome) < 0; failures++) {
        if (outcome->failure != SR_FAILURE_TRANSIENT || failures == attempts ||
            reply.retry_after_ms > LONGEST_WAIT_MS)
            return sr_fail_within(&outcome->error, "cannot get a token");
        int64_t backoff = sr_backoff_ms(failures);
        if (!sr_task_sleep(MAX(backoff, reply.retry_after_ms)))
            return sr_fail_cancelled(outcome);
    }
    return 0;
}

static bool is_fresh(const struct sr_token *token)
{
    return token->text && time(NULL) < token->refresh_at;
}

static bool is_valid(const struct sr_token *token)
{
    return token->text && time(NULL) < token->expires_at;
}

static void share_token(const struct sr_shared *shared, const struct sr_token *token)
{
    SR_JSON cJSON *value = cJSON_CreateObject();
    if (sr_json_put_text(value, "token", token->text) &&
        sr_json_put_integer(value, "refresh_at", token->refresh_at) &&
        sr_json_put_integer(value, "expires_at", token->expires_at))
        sr_shared_store(shared, value);
}

/* The file stays locked during the login, so that programs that start together make just one. */
static int renew(struct sr_credential *credential, struct sr_outcome *outcome)
{
    const struct sr_azure_config *azure = credential->azure;
    SR_FREE char *subject =
        sr_format("%s %d %s %s %s %s", credential->resource, azure->auth, azure->login_endpoint,
                  azure->metadata_endpoint, azure->tenant ?: "-", azure->client_id ?: "-");
    SR_SHARED struct sr_shared shared =
        sr_shared_open(credential->state_dir, "token.json", subject);
    const char *known = sr_json_text(shared.value, "token");
    if (!sr_equal(known, credential->rejected))
        set_token(&credential->token, known, sr_json_integer(shared.value, "refresh_at"),
                  sr_json_integer(shared.value, "expires_at"));
    if (is_fresh(&credential->token))
        return 0;
    /* While the old token still works, nobody should wait through retries. */
    int attempts = credential->is_hurried ? 2 : MAX_ATTEMPTS;
    if (fetch(credential, is_valid(&credential->token) ? 1 : attempts, outcome) < 0)
        return -1;
    share_token(&shared, &credential->token);
    return 0;
}

static int ensure_token(struct sr_credential *credential, struct sr_outcome *outcome)
{
    SR_TURN bool *turn = sr_task_take_turn(&credential->is_busy);
    if (!turn)
        return sr_fail_cancelled(outcome);
    if (is_fresh(&credential->token))
        return 0;
    if (sr_now_ms() >= credential->next_try_ms) {
        if (renew(credential, outcome) == 0)
            return 0;
        if (outcome->failure == SR_FAILURE_CANCELLED)
            return -1;
        credential->last_failure = *outcome;
        credential->next_try_ms = sr_now_ms() + FAILURE_MEMORY_MS;
    }
    *outcome = credential->last_failure;
    return is_valid(&credential->token) ? 0 : -1;
}

char *sr_credential_token(struct sr_credential *credential, struct sr_outcome *outcome)
{
    if (ensure_token(credential, outcome) < 0)
        return NULL;
    char *copy = strdup(credential->token.text);
    if (!copy)
        (void)sr_fail_no_memory(outcome);
    return copy;
}

void sr_credential_reject(struct sr_credential *credential, const char *token)
{
    if (!sr_equal(credential->token.text, token))
        return; /* another task has renewed it already */
    free(credential->rejected);
    credential->rejected = SR_TAKE(credential->token.text);
}

void sr_credential_clear(struct sr_credential *credential)
{
    free(SR_TAKE(credential->token.text));
    free(SR_TAKE(credential->rejected));
}
