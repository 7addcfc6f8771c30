/* Cooperative tasks on one thread, so that the work for each of a thousand nodes reads from top
 * to bottom. A task runs until it calls one of the waits below; nothing else interrupts it.
 * Outside a task the same waits simply block. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/util/cleanup.h"
#include "lib/util/error.h"

#define SR_FOREVER INT64_MAX

/* Runs body(0) to body(count - 1) to their ends. Lower indexes get their turn first. A task
 * may call this too, and the others go on meanwhile. */
int sr_tasks_run(size_t count, void (*body)(size_t index, void *context), void *context,
                 struct sr_error *err);

/* Sets the function that does I/O for at most so long when all tasks wait. NULL just sleeps. */
void sr_tasks_set_poller(void (*poll)(void *context, int timeout_ms), void *context);

/* Once *flag is true, this task's waits end early and return false. NULL undoes that. */
void sr_task_cancel_on(const bool *flag);
bool sr_task_is_cancelled(void);

/* These return false if the task is cancelled. Deadlines are on the clock of sr_now_ms(). */
bool sr_task_sleep(int64_t milliseconds);
bool sr_task_wait_while(const bool *flag, int64_t deadline);

/* These wait even if cancelled, for I/O that points into the caller's stack. */
void sr_task_finish_while(const bool *flag);
void sr_task_pause(int64_t milliseconds);

/* Waits until *busy is false, and holds it true to the end of the scope. NULL if cancelled. */
bool *sr_task_take_turn(bool *busy);

static inline void sr_task_end_turn(bool **turn)
{
    if (*turn)
        **turn = false;
}
#define SR_TURN SR_CLEANUP(sr_task_end_turn)
