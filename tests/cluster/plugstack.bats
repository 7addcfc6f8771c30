# A pool's node loads our SPANK plugin wherever the site names it, or else runs no job.

load common
load jobs
load power
load pools

export KEEP_IDLE_NODES=yes
STACK=/etc/slurm/plugstack.conf

# Another plugin, which sets SITE_PLUGIN to its argument, once for each time that it is loaded.
# Its epilog leaves a file, and it gives a job that sets SITE_MOUNT a private mount there.
build_site_plugin() {
    cc -shared -fPIC -x c -o "$1" - <<'END'
#define _GNU_SOURCE
#include <sched.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <sys/mount.h>
SPANK_PLUGIN(site, 1)
int slurm_spank_init(spank_t spank, int argc, char **argv)
{
    char path[32];
    if (spank_getenv(spank, "SITE_MOUNT", path, sizeof(path)) != ESPANK_SUCCESS)
        return 0;
    return unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) ||
           mount("site", path, "tmpfs", 0, NULL);
}
int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
    char before[32] = "", after[64];
    spank_getenv(spank, "SITE_PLUGIN", before, sizeof(before));
    snprintf(after, sizeof(after), "%s%s", before, argv[argc - 1]);
    return spank_setenv(spank, "SITE_PLUGIN", after, 1);
}
int slurm_spank_job_epilog(spank_t spank, int argc, char **argv)
{
    return fclose(fopen("/run/site-epilog", "w"));
}
END
}

# Nodes have the first, at home, and lack the second.
site_lines() {
    [[ -e /home/site.so ]] || build_site_plugin /home/site.so
    cp /home/site.so /opt/head-only.so
    printf '%s\n' 'required /home/site.so kept' 'required /opt/head-only.so absent'
}

start_over() {
    local first=$BATS_FILE_TMPDIR/slurm
    [[ -d $first ]] || cp -a /etc/slurm "$first"
    cp "$first"/{plugstack,local}.conf /etc/slurm
    rm -rf /etc/slurm/plugstack.conf.d
}

# runs_in_scratch SITE_PLUGIN
runs_in_scratch() {
    local job
    write data original
    # shellcheck disable=SC2016
    job=$(remote --workdir-mode=scratch --stage-out=keep <<<'echo "$SITE_PLUGIN" >keep; touch junk; rm -f data')
    finish "$job"
    [[ $(names) == 'data keep' ]]
    has keep "$1"
    # Only the epilog does that, which slurmd runs only if it has loaded the plugin itself.
    wait_until is_cleaned_up "$job"
    [[ -z $1 ]] || on_node "$job" rm /run/site-epilog
}

# sees_site_mount yes|no SBATCH_OPTION...
sees_site_mount() {
    local job
    job=$(remote --nodelist=htc-westus2-1 --workdir-mode=shared "${@:2}" \
        <<<'if grep -q "^site /opt " /proc/mounts; then echo yes; else echo no; fi')
    finish "$job"
    has "slurm-$job.out" "$1"
}

@test "with an absolute PlugStackConfig, nodes load our plugin and the site's that they have" {
    start_over
    site_lines >>$STACK
    echo PlugStackConfig=$STACK >/etc/slurm/local.conf
    testbed restart 3>&-
    sees_site_mount yes --export=SITE_MOUNT=/opt
    sees_site_mount no
    runs_in_scratch kept
    grep 'without the plugin "/opt/head-only.so"' "$(node_log htc-westus2-1)"
    reboot_and_rejoin htc-westus2-1
    [[ $(azsim exec htc-westus2-1 grep -c required $STACK) == 2 ]]
}

@test "so they do with the lines in plugstack.conf.d, by an absolute or a relative pattern" {
    local directory
    for directory in $STACK.d plugstack.conf.d; do
        start_over
        mkdir $STACK.d
        mv $STACK $STACK.d/sregion.conf
        site_lines >$STACK.d/site.conf
        echo "include $directory/*.conf" >$STACK
        testbed restart 3>&-
        enter_new_directory
        runs_in_scratch kept
        power_down htc-westus2-1
    done
}

@test "a reconfigure that drops the plugin drains the nodes, and no step runs without it" {
    start_over
    testbed restart 3>&-
    local job node
    # shellcheck disable=SC2016
    job=$(remote --workdir-mode=scratch <<<'pause; srun printenv SREGION_SCRATCH >step; pause')
    wait_until is_paused "$job"
    node=$(job_nodes "$job")
    : >$STACK
    scontrol reconfigure
    wait_until -t 30 reason_starts "$node" 'sregion: waiting: plugin: '
    proceed "$job"
    wait_until on_node "$job" sh -c 'find /mnt -name step -size +0 | grep .'

    ask_for htc-eastus-1
    wait_until logged 'htc-eastus-1.*cannot start \(config\).*does not require spank_sregion.so'
    (($(count PUT virtualMachines) == 1))

    start_over
    scontrol reconfigure
    wait_until nodes_are_up "$node"
    proceed "$job"
    finish "$job"
    [[ -s step ]]
}

@test "a node starts no step if it cannot require the plugin" {
    start_over
    testbed restart 3>&-
    local job node
    job=$(remote --workdir-mode=shared <<<'pause; srun touch ran')
    wait_until is_paused "$job"
    node=$(job_nodes "$job")
    echo PlugStackConfig=/home/plugstack.conf >/etc/slurm/local.conf
    scontrol reconfigure
    wait_until -t 30 reason_starts "$node" 'sregion: waiting: plugin: '
    proceed "$job"
    wait_until grep 'a step is refused: .*is on a share' "/var/log/sandbox/vms/$node/syslog"
    [[ ! -e ran && ! -e /home/plugstack.conf ]]
    start_over
}

@test "check names an Include that nodes are not sent, and a relative PlugStackConfig" {
    start_over
    echo DefMemPerCPU=100 | tee /etc/slurm/site.conf >/home/shared.conf
    printf '%s\n' 'Include /etc/slurm/site.conf' 'Include /home/shared.conf' \
        PlugStackConfig=plugstack.conf >/etc/slurm/local.conf
    run -1 --separate-stderr sregion check --json
    start_over
    run -0 jq --raw-output '.findings[] | select(.status == "failed") | "\(.detail); \(.fix)"' <<<"$output"
    [[ $output == *'has "Include /etc/slurm/site.conf"'*'write "Include site.conf"'* ]]
    [[ $output == *"PlugStackConfig=plugstack.conf is no absolute path; make it $STACK"* ]]
    [[ $output != *shared.conf* ]]
}
