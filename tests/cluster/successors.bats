# What follows a job sees its files, also when Slurm stopped it and the epilog has to send them.

load common
load jobs

setup_file() {
    sed -i 's/^deliver_retry = .*/deliver_retry = 5m/' /etc/slurm/sregion.conf
    printf '%s\n' '#!/bin/sh' 'while [ -e /home/slow-epilog ]; do sleep 0.1; done' >/home/epilog
    chmod 755 /home/epilog
    echo Epilog=/home/epilog >>/etc/slurm/local.conf
    scontrol reconfigure
    testbed add-node lab1 3>&-
}

setup() {
    enter_new_directory
    as_user mkdir -m 755 out
}

# So the epilog keeps trying, and the job stays COMPLETING.
refuse_output() {
    chown root out
}

accept_output() {
    chown user1 out
}

waits_for() {
    as_user sregion why "$1" | grep "Waiting for the output of job $2"
}

@test "after scancel, each kind of successor sees the files of every node" {
    local job dependency next=()
    job=$(remote --job-name=chain --nodes=2 --array=1 --workdir-mode=overlay <<'END'
srun sh -c 'echo saved >out/state$SLURM_NODEID'
pause
END
    )
    wait_until is_paused "$job"
    for dependency in singleton "afterany:$job" "afternotok:$job"; do
        next+=("$(submit --job-name=chain --dependency="$dependency" --partition=onprem \
            --wrap='cat out/state0 out/state1')")
    done
    refuse_output
    scancel "$job"
    wait_until waits_for "${next[0]}" "$job"
    job_is "${next[0]}" CONFIGURING
    accept_output
    for job in "${next[@]}"; do
        finish "$job"
        [[ $(grep -c '^saved$' "slurm-$job.out") == 2 ]]
    done
}

@test "a singleton in a pool waits too, and one of another name does not" {
    local job next other
    job=$(remote --job-name=chain --workdir-mode=scratch <<<'mkdir out; echo saved >out/state; pause')
    wait_until is_paused "$job"
    next=$(submit --job-name=chain --dependency=singleton --region=eastus --workdir-mode=overlay \
        --wrap='cat out/state')
    refuse_output
    scancel "$job"
    wait_until waits_for "$next" "$job"
    other=$(submit --job-name=other --dependency=singleton --partition=onprem --wrap=true)
    finish "$other"
    job_is "$next" CONFIGURING
    accept_output
    finish "$next"
    grep -x saved "slurm-$next.out"
}

@test "a requeued job's next run sees what the last one wrote" {
    local job
    job=$(remote --workdir-mode=overlay <<<'[[ -e out/state ]] || { echo saved >out/state; pause; }; cat out/state')
    wait_until is_paused "$job"
    refuse_output
    scontrol requeue "$job"
    scontrol update job="$job" starttime=now
    wait_until grep "will try again.*state" "/var/log/sandbox/vms/$(job_nodes "$job")/sregion-node.log"
    job_is "$job" COMPLETING
    accept_output
    wait_until job_is "$job" PENDING
    scontrol update job="$job" starttime=now
    finish "$job"
    grep -x saved "slurm-$job.out"
}

@test "sbatch --wait, srun and salloc return when a cancelled job's files are there" {
    local kind waiters=() work='echo saved >out/state-$0; touch /dev/shm/paused-$SLURM_JOB_ID; sleep inf'
    local options=(--region=westus2 --workdir-mode=overlay --mem=100)
    follow() {
        as_user "$1" "${options[@]}" --job-name="$1" "${@:2}" 2>"$BATS_TEST_TMPDIR/$1" || true
        cat "out/state-$1" >"$BATS_TEST_TMPDIR/seen-$1"
    }
    follow sbatch --wait --wrap="sh -c '$work' sbatch" 3>&- &
    waiters+=($!)
    follow srun sh -c "$work" srun 3>&- &
    waiters+=($!)
    follow salloc srun sh -c "$work" salloc 3>&- &
    waiters+=($!)
    has_paused() { is_paused "$(squeue --noheader --name="$1" --format=%i)"; }
    for kind in sbatch srun salloc; do
        wait_until has_paused "$kind"
    done
    refuse_output
    scancel --user=user1
    for kind in sbatch srun salloc; do
        wait_until grep 'waiting for the output of job' "$BATS_TEST_TMPDIR/$kind"
    done
    accept_output
    wait "${waiters[@]}"
    for kind in sbatch srun salloc; do
        has "$BATS_TEST_TMPDIR/seen-$kind" saved
    done
}

@test "sbatch --wait does not wait for the output of another job from its shell" {
    local shell job
    as_user bash <<'END' 3>&- &
(sbatch --wait --job-name=bystander --partition=onprem --wrap='sleep inf'; touch returned) &
sbatch --wait --job-name=sender --region=westus2 --workdir-mode=overlay \
    --wrap='touch out/state /dev/shm/paused-$SLURM_JOB_ID; sleep inf'
wait
END
    shell=$!
    wait_until eval '[[ $(squeue --noheader --name=sender,bystander --format=%T) == RUNNING?RUNNING ]]'
    job=$(squeue --noheader --name=sender --format=%i)
    wait_until is_paused "$job"
    refuse_output
    scancel --user=user1
    wait_until test -e returned
    job_is "$job" COMPLETING
    accept_output
    wait "$shell"
    [[ -e out/state ]]
}

@test "salloc does not wait for the epilog of a job that has nothing to send" {
    local nodes failed=0
    touch /home/slow-epilog
    for nodes in 1 2; do
        as_user timeout 90 salloc --region=southcentralus --workdir-mode=shared --nodes=$nodes \
            --job-name=plain srun true || failed=1
    done
    run squeue --noheader --name=plain --format=%T
    rm /home/slow-epilog
    [[ $failed == 0 && $output == $'COMPLETING\nCOMPLETING' ]]
}

@test "a step that joins an allocation by --jobid is not taken for the whole job" {
    local job
    as_user salloc --no-shell --region=westus2 --workdir-mode=scratch --job-name=joined
    job=$(squeue --noheader --name=joined --format=%i)
    # Only a job's final pass tells of a pipe.
    run -0 as_user srun --jobid="$job" --workdir-mode=scratch sh -c 'mkfifo pipe; touch part'
    [[ -e part && $output != *'stays behind'* ]]
    run -0 as_user srun --region=westus2 --workdir-mode=scratch sh -c 'mkfifo pipe' --jobid=1
    [[ $output == *'stays behind'* ]]
}
