/* Resets a process's signal mask, and limits how long it lives. */
#pragma once

#include <signal.h>
#include <unistd.h>

/* A child inherits the mask, and Slurm's daemons and sregion-step block most signals. */
static inline void sr_unblock_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Has this process killed after so long, whatever it is waiting for. 0 means never. */
static inline void sr_limit_lifetime(unsigned seconds)
{
    sr_unblock_signals();
    signal(SIGALRM, SIG_DFL);
    alarm(seconds);
}
