/* Runs a pass in a child, and stops it before its Nth system call that changes a file. Between
 * two such calls, it makes no difference where it stops. */
#pragma once

#include "tests/unit/support/stage_world.h"

struct interruption {
    int point;     /* from 1 */
    int only_call; /* counts no other, unless this is 0 */
    bool is_final;
    bool like_nfs; /* a rename takes no flags */

    /* What happens there. Without `error` or `goes_on`, the child is then killed. */
    void (*meanwhile)(void);
    int error;    /* the call fails with this */
    bool goes_on; /* the call is made */
};

enum ending {
    NOT_REACHED, /* the pass succeeded with fewer calls */
    KILLED,
    FAILED,
    SUCCEEDED,
};

enum ending interrupt_pass(struct job *job, struct interruption how);
