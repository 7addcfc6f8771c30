/* Matches forms with POSIX regular expressions, which each thread compiles once. */
#include "lib/util/form.h"

#include <regex.h>

#include "lib/util/cleanup.h"

/* Compiling a form costs a hundred times as much as matching it, so each is kept for the file. */
static _Thread_local struct compiled_form {
    const struct sr_form *form;
    regex_t expression;
    struct compiled_form *next;
} * compiled_forms;

static const regex_t *compile(const struct sr_form *form)
{
    for (const struct compiled_form *known = compiled_forms; known; known = known->next)
        if (known->form == form)
            return &known->expression;
    SR_FREE struct compiled_form *added = malloc(sizeof(*added));
    if (!added ||
        regcomp(&added->expression, form->pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        return NULL;
    added->form = form;
    added->next = compiled_forms;
    compiled_forms = SR_TAKE(added);
    return &compiled_forms->expression;
}

void sr_forms_release(void)
{
    while (compiled_forms) {
        SR_FREE struct compiled_form *first = compiled_forms;
        compiled_forms = first->next;
        regfree(&first->expression);
    }
}

int sr_form_check(const struct sr_form *form, const char *text, struct sr_error *err)
{
    if (!form)
        return 0;
    const regex_t *expression = compile(form);
    if (!expression)
        return sr_fail_memory(err);
    if (regexec(expression, text, 0, NULL, 0) != 0)
        return sr_fail(err, "\"%.200s\" is not %s", text, form->description);
    return 0;
}
