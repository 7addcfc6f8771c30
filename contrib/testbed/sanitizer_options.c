/* The sanitizers' settings in the sandbox. Every process there loads this, since neither Slurm nor
 * sregion hands its environment on. */
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define LOG "log_path=/var/log/sanitizers/report:log_exe_name=1"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
const char *__asan_default_options(void)
{
    return LOG ":handle_abort=1:verify_asan_link_order=0";
}

/* GCC's UBSan writes only to standard error, and hands its log_path to AddressSanitizer. Its abort
 * makes that one file the stack. */
const char *__ubsan_default_options(void)
{
    return LOG ":abort_on_error=1";
}

/* Slurm 22.05's slurm_free_job_info_msg forgets some strings, such as admin_comment. A message that
 * we fail to free still shows, by its other parts. glibc's resolver loses its servers' addresses
 * when resolv.conf changes. */
const char *__lsan_default_suppressions(void)
{
    return "leak:slurm_unpackmem_xmalloc\nleak:__res_context_send\n";
}

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}

/* Slurm's leaks are not ours. The search needs ptrace, which a change of user forbids. */
int __lsan_is_turned_off(void)
{
    return strncmp(program_invocation_short_name, "sregion", strlen("sregion")) != 0 ||
           (geteuid() != 0 && prctl(PR_GET_DUMPABLE) != 1);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
