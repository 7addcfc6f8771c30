/* Whose rights this thread uses. Root never follows a path that a user controls: it either takes
 * the user's identity, or goes down from a directory of its own without following links. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/util/cleanup.h"
#include "lib/util/error.h"

struct sr_user {
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;
};

/* Names the user for SR_AS_USER, and takes on the user's groups for good. */
int sr_user_select(const struct sr_user *user, struct sr_error *err);

/* For a process that goes on to work for another job. */
int sr_user_deselect(void);
/* For a process that the user has started: SR_AS_USER and SR_AS_ROOT then do nothing. */
void sr_user_select_self(void);
uid_t sr_user_uid(void);
gid_t sr_user_gid(void);

/* Returns whether the thread acted as the user before. */
bool sr_act_as_user(bool as_user);

static inline void sr_restore_identity(const bool *as_user)
{
    sr_act_as_user(*as_user);
}

/* Each holds until the end of its block. */
#define SR_AS_USER \
    SR_CLEANUP(sr_restore_identity) __attribute__((unused)) bool was_user_ = sr_act_as_user(true)
#define SR_AS_ROOT \
    SR_CLEANUP(sr_restore_identity) __attribute__((unused)) bool was_user_ = sr_act_as_user(false)
