/* Checks a text against the form that it must have, and says in words what was expected. */
#pragma once

#include "lib/util/error.h"

/* What a text must look like: an extended regular expression that ignores case, and words. */
struct sr_form {
    const char *pattern;
    const char *description;
};

/* For use in a pattern: HOST or HOST:PORT. */
#define SR_FORM_HOST "[a-z0-9.-]+(:[0-9]+)?"

int sr_form_check(const struct sr_form *form, const char *text, struct sr_error *err);

/* Frees what this thread's checks have kept. */
void sr_forms_release(void);
