#!/usr/bin/env bats
# Real rclone mounts when the key is wrong, the daemon or the server dies, or the job is cut short.
# shellcheck disable=SC2016

load common
load jobs
load mounts
load mount_fuse

# daemon_of JOB: the process id of its one rclone on its first node.
daemon_of() {
    on_node "$1" pgrep --full "^rclone mount .*/sregion/$1/"
}

@test "a wrong key and a secret that others can read each end the job" {
    job=$(remote --mount=data,wrong <<<'touch ran')
    ended_with "$job" 69
    grep 'cannot mount "wrong" on .*: wrong key' "slurm-$job.out"
    has_event "$job" mount-failed 401
    mount_log "$job" | grep "job $job: wrong: .*401"
    is_gone_everywhere "$job"
    job=$(remote --mount=open <<<'touch ran')
    ended_with "$job" 69
    grep 'cannot mount "open" .*open.conf' "slurm-$job.out"
    [[ ! -e ran ]]
}

@test "a daemon's death fails the job, and what it had not uploaded goes home" {
    job=$(remote --mount=never <<<'cd "$SREGION_MOUNTS/never"; mkdir run; echo 42 >run/result; pause')
    wait_until is_paused "$job"
    on_node "$job" kill -KILL "$(daemon_of "$job")"
    ended_with "$job" 69
    grep 'the mount "never" is lost' "slurm-$job.out"
    grep "is saved in \"sregion-$job-.*-unsent/never\"" "slurm-$job.out"
    has_event "$job" mount-lost 'signal 9'
    has "sregion-$job-$(job_nodes "$job")-unsent/never/run/result" 42
    prints user1 stat --format=%U sregion-"$job"-*-unsent/never/run/result
    is_gone_everywhere "$job"
}

@test "a cancelled job's uploads are finished" {
    job=$(remote --mount=lazy <<<'echo saved >"$SREGION_MOUNTS/lazy/cancelled"; pause')
    wait_until is_paused "$job"
    scancel "$job"
    finish "$job" CANCELLED
    has "$STORE/data/cancelled" saved
    is_gone_everywhere "$job"
}

@test "a dead server fails the job, hangs no epilog, and loses no file" {
    job=$(remote --mount=hasty <<<'exec 5>"$SREGION_MOUNTS/hasty/stranded"; pause; echo kept >&5')
    wait_until is_paused "$job"
    kill -STOP "$SERVER"
    proceed "$job"
    ended_with "$job" 75
    grep 'the mount "hasty" on .* has not got all that the job wrote: 1 file' "slurm-$job.out"
    has sregion-"$job"-*-unsent/hasty/stranded kept
    is_gone_everywhere "$job"
}

@test "a daemon that answers nothing hangs no epilog" {
    job=$(remote --mount=hasty <<<'pause')
    wait_until is_paused "$job"
    run -1 is_gone_everywhere "$job"
    [[ $output == *sregion-warden*rclone* ]]
    on_node "$job" kill -STOP "$(daemon_of "$job")"
    scancel "$job"
    finish "$job" CANCELLED
    is_gone_everywhere "$job"
}

@test "a cancel in the middle of the mounts leaves none of them" {
    job=$(remote --mount=first,large --hold <<<'touch ran')
    kill -STOP "$SERVER"
    scontrol release "$job"
    wait_until on_node "$job" grep "job $job: first: mounted" /var/log/sregion-mounts.log
    scancel "$job"
    finish "$job" CANCELLED
    [[ ! -e ran ]]
    is_gone_everywhere "$job"
}

@test "after a reboot, what was not uploaded goes home" {
    job=$(remote --no-requeue --mount=never <<<'echo 7 >"$SREGION_MOUNTS/never/interrupted"; pause')
    wait_until is_paused "$job"
    node=$(job_nodes "$job")
    begin_reboot "$node"
    wait_until has "sregion-$job-$node-unsent/never/interrupted" 7
    scancel "$job"
    wait_until is_gone_everywhere "$job"
    wait_for_rejoin "$node"
}
