#!/usr/bin/env bats
# Jobs where Slurm confines them with cgroup v2. From 25.05 it waits for all that is in a step's
# cgroup and kills only the tasks, so a process of ours in there hangs the step and drains the node.
# sandbox: --cgroups
# shellcheck disable=SC2016

load ../cluster/common
load ../cluster/jobs
load guest

# The nodes stay, since the main job looks for its VMs afterwards, and that is slow here.
setup_file() {
    sed -i 's/^idle_time = .*/idle_time = 1h/' /etc/slurm/sregion.conf
    sed -i 's/^SelectTypeParameters=.*/&_Memory/' /etc/slurm/slurm.conf
    testbed configure 3>&-
}

@test "the main job runs, and drains no node" {
    "$BATS_TEST_DIRNAME/../cluster/main-job"
    wait_until -t 300 job_is_gone 1
    job_is 1 COMPLETED
    run ! grep -iE 'giving up|not ending with signals' /var/log/sandbox/vms/*/slurm/slurmd.log
}

@test "no process of ours is in the cgroup of a script or of its step" {
    local job
    write census 'for pid in $(pgrep ^sregion-); do' \
        '    echo "$(cat /proc/$pid/comm /proc/$pid/cgroup | paste -sd" ")"' \
        'done 2>/dev/null >seen' 'cat /proc/self/cgroup >own'
    job=$(remote --workdir-mode=overlay --stage-out-interval=1h <<<'srun sh census')
    wait_until -t 300 job_is_gone "$job"
    job_is "$job" COMPLETED
    grep '/step_0/user/' own
    grep '^sregion-step ' seen
    run ! grep /step_ seen

    rm own seen
    job=$(remote --workdir-mode=cached <<<'srun sh census')
    wait_until -t 300 job_is_gone "$job"
    job_is "$job" COMPLETED
    grep '/step_0/user/' own
    grep '^sregion-homefs ' seen
    run ! grep /step_ seen
}

@test "checkpoints go on after the monitor's workers are killed and forks have failed" {
    local job monitor workers ours=/run/sandbox/cgroup/sregion
    job=$(remote --workdir-mode=scratch --stage-out-interval=1s <<END
await() { until [[ -e $PWD/\$1 ]]; do sleep 1; done; }
touch $PWD/started; await go; echo 1 >checkpoint; await end
END
    )
    wait_until -t 300 test -e started
    # Its children follow the logs, send at intervals and watch for appends.
    find_monitor() {
        for monitor in $(pgrep --exact sregion-step); do
            prints 3 pgrep --count --parent "$monitor" && return
        done
        false
    }
    wait_until find_monitor
    mapfile -t workers < <(pgrep --parent "$monitor")
    echo 1 >"$ours/pids.max"
    kill -KILL "${workers[@]}"
    run wait_until grep 'at an interval: cannot fork' /var/log/sandbox/vms/*/sregion-node.log
    echo max >"$ours/pids.max"
    ((status == 0))
    touch go
    wait_until has checkpoint 1
    wait_until grep 'at an interval: killed by signal 9; it will be started again' "slurm-$job.out"
    touch end
    wait_until -t 300 job_is_gone "$job"
    job_is "$job" COMPLETED
}

@test "an srun that leaves its memory full ends as out of memory, with its output at home" {
    run as_user timeout --kill-after=5 300 srun --region=westus2 --mem=40M --workdir-mode=scratch \
        sh -c 'echo kept >result; head -c 200M /dev/zero >/dev/shm/full'
    [[ $output == *'Out Of Memory'* ]]
    has result kept
}
