/* Draws and erases the progress line, if standard error is a terminal. */
#include "cli/output/progress_line.h"

#include <sys/ioctl.h>

#include "lib/util/cleanup.h"
#include "lib/util/text.h"

#define CLEAR_LINE "\r\033[K"

enum { USUAL_COLUMNS = 80 };

static bool is_shown;

void sr_progress_line_show(const char *format, ...)
{
    struct winsize terminal;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) < 0)
        return;
    va_list args;
    va_start(args, format);
    SR_FREE char *text = sr_vformat(format, args);
    va_end(args);
    SR_FREE char *line = text ? sr_printable(text) : NULL;
    if (!line)
        return;
    /* A line that the terminal had broken could not be replaced. */
    fprintf(stderr, CLEAR_LINE "%.*s", (terminal.ws_col ?: USUAL_COLUMNS) - 1, line);
    is_shown = true;
}

void sr_progress_line_clear(void)
{
    if (is_shown)
        fputs(CLEAR_LINE, stderr);
    is_shown = false;
}
