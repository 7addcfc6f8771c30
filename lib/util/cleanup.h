/* Scope-bound resources: the one way that this project releases things. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SR_CLEANUP(function) __attribute__((cleanup(function)))
#define SR_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Defines NAME(TYPE *) for SR_CLEANUP, which calls RELEASE on a pointer that is not NULL. */
#define SR_DEFINE_CLEANUP(name, type, release)         \
    static inline void name(__typeof__(type) *pointer) \
    {                                                  \
        if (*pointer)                                  \
            release(*pointer);                         \
    }

/* Hands a pointer over to a new owner. */
#define SR_TAKE(pointer)                        \
    ({                                          \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })

static inline void sr_freep(void *pointer)
{
    free(*(void **)pointer);
}

/* Keeps errno, which the caller may be about to report. */
static inline void sr_closep(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline int sr_take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

SR_DEFINE_CLEANUP(sr_fclosep, FILE *, fclose)
SR_DEFINE_CLEANUP(sr_closedirp, DIR *, closedir)

#define SR_FREE SR_CLEANUP(sr_freep)
#define SR_CLOSE SR_CLEANUP(sr_closep)
#define SR_FCLOSE SR_CLEANUP(sr_fclosep)
#define SR_CLOSEDIR SR_CLEANUP(sr_closedirp)
