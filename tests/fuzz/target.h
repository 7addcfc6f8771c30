/* The fuzz targets. Each takes any bytes, and aborts if a property fails. See docs/dev/fuzzing.md.
 */
#pragma once

#include "lib/config/config.h"
#include "lib/util/text.h"

/* `text` is a copy that the target may change, with a NUL after its `length` bytes. */
typedef void fuzz_function(char *text, size_t length);

struct target {
    const char *name; /* also of its directory of seeds */
    fuzz_function *run;
    bool needs_root; /* it acts as another user, in a mount namespace of its own */
};

/* Ends with a row of zeroes. */
extern const struct target targets[];

fuzz_function fuzz_azure, fuzz_config, fuzz_cost, fuzz_cyclecloud, fuzz_fetch, fuzz_history,
    fuzz_journal, fuzz_known_sizes, fuzz_ledger, fuzz_options, fuzz_receiver, fuzz_resume_file,
    fuzz_run_record, fuzz_sender, fuzz_slurm_conf, fuzz_spool, fuzz_state, fuzz_wire;

/* Once in a process. False if the target cannot run here. */
bool target_prepare(const struct target *target);
void target_run(const struct target *target, const void *data, size_t length);

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_SAME(a, b) check_same(__FILE__, __LINE__, a, b)
_Noreturn void check_failed(const char *file, int line, const char *what);
void check_same(const char *file, int line, const char *a, const char *b);

/* A cluster whose state is in the scratch directory: a new copy, and one to share. */
struct sr_config *sample_config_parse(void);
const struct sr_config *sample_config(void);
