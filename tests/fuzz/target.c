#include "tests/fuzz/target.h"

#include "lib/config/parse.h"
#include "node/homefs/status.h"
#include "tests/fuzz/fakes.h"
#include "tests/fuzz/scratch.h"

#define IMAGE "image = Debian:debian-12:12-gen2:latest\n"
#define SAMPLE                                                                                 \
    "[cluster]\nname = fuzz\nhome_region = eastus\ndns_zone = z.test\nstate_dir = %s\n"        \
    "[azure]\nsubscription = 00000000-0000-0000-0000-000000000000\nresource_group = g\n"       \
    "auth = managed-identity\nmanagement_endpoint = " MANAGEMENT "\nlogin_endpoint = " LOGIN   \
    "\nmetadata_endpoint = " METADATA "\nprices_endpoint = " PRICES "\n"                       \
    "[region eastus]\nsubnet = n/east/s\n[region westus2]\nsubnet = n/west/s\n"                \
    "[pool htc]\nregions = eastus, westus2\nsize = Standard_F2s_v2\nmax_cores = 8\n" IMAGE     \
    "[pool hpc]\nregions = westus2\nsize = Standard_D4ds_v5\nmax_nodes = 2\nprice = 2\n" IMAGE \
    "[mount ref]\ntype = nfs\nsource.westus2 = 10.0.0.9:/ref\ngroups = staff\n"

const struct target targets[] = {
    {"azure", fuzz_azure, false},
    {"config", fuzz_config, false},
    {"cost", fuzz_cost, false},
    {"cyclecloud", fuzz_cyclecloud, false},
    {"fetch", fuzz_fetch, true},
    {"history", fuzz_history, false},
    {"journal", fuzz_journal, true},
    {"known_sizes", fuzz_known_sizes, false},
    {"ledger", fuzz_ledger, false},
    {"options", fuzz_options, false},
    {"receiver", fuzz_receiver, true},
    {"resume_file", fuzz_resume_file, false},
    {"run_record", fuzz_run_record, true},
    {"sender", fuzz_sender, true},
    {"slurm_conf", fuzz_slurm_conf, false},
    {"spool", fuzz_spool, false},
    {"state", fuzz_state, false},
    {"wire", fuzz_wire, false},
    {0},
};

/* A copy of standard error, which libFuzzer may close to silence libslurm. */
static int complaints = STDERR_FILENO;

bool target_prepare(const struct target *target)
{
    /* The spool's descriptors have fixed numbers, which nothing else may take. */
    CHECK(dup2(STDERR_FILENO, SR_TABLE_FD) >= 0 && dup2(STDERR_FILENO, SR_LOG_FD) >= 0);
    complaints = dup(STDERR_FILENO);
    if (target->needs_root && !scratch_confine())
        return false;
    scratch_make();
    return true;
}

void target_run(const struct target *target, const void *data, size_t length)
{
    SR_FREE char *text = calloc(1, length + 1);
    CHECK(text);
    if (length)
        memcpy(text, data, length);
    fakes_reset();
    scratch_empty();
    target->run(text, length);
}

_Noreturn void check_failed(const char *file, int line, const char *what)
{
    dprintf(complaints, "%s:%d: this does not hold: %s (errno: %m)\n", file, line, what);
    abort();
}

void check_same(const char *file, int line, const char *a, const char *b)
{
    if (sr_equal(a, b))
        return;
    dprintf(complaints, "--- one\n%s\n--- other\n%s\n", a ?: "NULL", b ?: "NULL");
    check_failed(file, line, "the two are the same");
}

struct sr_config *sample_config_parse(void)
{
    struct sr_error err;
    SR_FREE char *text = sr_format(SAMPLE, scratch);
    CHECK(text);
    struct sr_config *config =
        sr_config_parse(text, strlen(text), "sample", SR_CONFIG_CLUSTER, &err);
    CHECK_SAME(config ? "" : err.text, "");
    return config;
}

const struct sr_config *sample_config(void)
{
    static struct sr_config *config;
    return config ?: (config = sample_config_parse());
}
