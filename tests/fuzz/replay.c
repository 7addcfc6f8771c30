/* Runs each target on its seeds, which include every input that once found a fault. */
#include <glob.h>
#include <sys/wait.h>

#include "lib/util/file.h"
#include "tests/fuzz/target.h"

enum { SKIPPED = 77, MAX_SEED_BYTES = 1 << 20 };

static int replay(const struct target *target, const char *source)
{
    struct sr_error err;
    glob_t seeds;
    SR_FREE char *pattern = sr_format("%s/tests/fuzz/seeds/%s/*", source, target->name);
    if (!target_prepare(target))
        return SKIPPED;
    CHECK(pattern && glob(pattern, 0, NULL, &seeds) == 0);
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        size_t length;
        SR_FREE char *text = sr_file_read(seeds.gl_pathv[i], MAX_SEED_BYTES, &length, &err);
        CHECK(text);
        printf("# %s\n", seeds.gl_pathv[i]);
        target_run(target, text, length);
    }
    globfree(&seeds);
    return EXIT_SUCCESS;
}

int main(void)
{
    const char *source = getenv("SREGION_SOURCE_DIR") ?: "..";
    int failures = 0;
    setlinebuf(stdout);
    for (const struct target *target = targets; target->name; target++) {
        int status;
        pid_t child = fork();
        if (child == 0)
            return replay(target, source);
        CHECK(child > 0 && waitpid(child, &status, 0) == child);
        bool is_skipped = WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED;
        failures += status != 0 && !is_skipped;
        printf("%s %d %s%s\n", status == 0 || is_skipped ? "ok" : "not ok",
               (int)(target - targets) + 1, target->name, is_skipped ? " # skip needs root" : "");
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
