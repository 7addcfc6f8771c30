/* Keeps jobs that start together from logging in together. By default sshd turns everybody away
 * at random once ten logins are under way. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/util/error.h"

/* In the user's home, which all of the user's nodes share. */
#define SR_STREAM_DIR ".sregion-stream"

/* A login must be given up by then, or the turns would not bound how many are under way. */
enum { SR_LOGIN_MS = 10000 };

struct sr_turn {
    int of_node;
    int of_user; /* to the process that gives it back */
    int64_t deadline;
    bool lacks_directory; /* is why the user's could not be taken */
};

#define SR_NO_TURN                   \
    {                                \
        .of_node = -1, .of_user = -1 \
    }

/* A login takes both, in this order. Together they wait three seconds at most. */
int sr_turn_take_of_node(struct sr_turn *turn, struct sr_error *err);
int sr_turn_take_of_user(struct sr_turn *turn, const char *home, const char *host,
                         struct sr_error *err);

int sr_turn_make_directory(const char *home, struct sr_error *err);

/* Returns at once. If the process is killed instead, the user's turn is free a little later. */
void sr_turn_give_back(struct sr_turn *turn);
