# What follows a job sees its files, also when Slurm stopped it and the epilog has to send them.

load common
load jobs

setup_file() {
    sed -i 's/^deliver_retry = .*/deliver_retry = 5m/' /etc/slurm/sregion.conf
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
