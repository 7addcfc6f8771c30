#!/usr/bin/env bats
# Jobs where Slurm confines them with cgroup v2. From 25.05 it waits for all that is in a step's
# cgroup and kills only the tasks, so a process of ours in there hangs the step and drains the node.
# sandbox: --cgroups
# shellcheck disable=SC2016

load common
load jobs

@test "the main job runs, and drains no node" {
    "$BATS_TEST_DIRNAME/main-job"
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
}

@test "checkpoints go on after the keeper's workers are killed and forks have failed" {
    local job keeper ours=/run/sandbox/cgroup/sregion
    job=$(remote --workdir-mode=scratch --stage-out-interval=1s <<<'pause; echo 1 >checkpoint; pause')
    wait_until -t 300 is_paused "$job"
    keeper=$(on_node "$job" pgrep --oldest --exact sregion-step)
    wait_until prints 2 on_node "$job" pgrep --count --parent "$keeper"
    echo 1 >"$ours/pids.max"
    on_node "$job" sh -c 'kill -KILL $(pgrep --parent "$0")' "$keeper"
    run wait_until on_node "$job" grep 'at an interval: cannot fork' /var/log/sregion-node.log
    echo max >"$ours/pids.max"
    ((status == 0))
    proceed "$job"
    wait_until -t 300 has checkpoint 1
    wait_until grep 'at an interval: killed by signal 9; it will be started again' "slurm-$job.out"
    proceed "$job"
    wait_until -t 300 job_is_gone "$job"
    job_is "$job" COMPLETED
}
