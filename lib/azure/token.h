/* Access tokens for one resource, from a managed identity, a client secret or a federated token. */
#pragma once

#include <time.h>

#include "lib/azure/http.h"
#include "lib/config/config.h"
#include "lib/util/json.h"

struct sr_token {
    char *text;
    time_t refresh_at;
    time_t expires_at;
};

struct sr_credential {
    struct sr_http *http;
    const struct sr_azure_config *azure;
    const char *resource;
    const char *identity;  /* a managed identity's resource id, or NULL */
    const char *state_dir; /* where programs share the token, or NULL */
    bool is_hurried;       /* a login is tried only twice */

    /* The rest starts as zeroes. */
    struct sr_token token;
    char *rejected;
    bool is_busy;
    int64_t next_try_ms;
    struct sr_outcome last_failure;
};

/* A copy of a valid token, or NULL. */
char *sr_credential_token(struct sr_credential *credential, struct sr_outcome *outcome);

/* Notes that the service has refused this token, so that the next one is new. */
void sr_credential_reject(struct sr_credential *credential, const char *token);

void sr_credential_clear(struct sr_credential *credential);

/* Reads the reply of either token endpoint. False if it holds no usable token. */
bool sr_token_parse(const cJSON *reply, time_t now, struct sr_token *token);
