# However a job ends, its output gets home, and its node stays usable.

load common
load jobs

setup_file() {
    use_overlay
    use_stream_route
    echo UnkillableStepTimeout=10 >>/etc/slurm/local.conf
    set_key node deliver_retry 5m
    keep_idle_nodes
    # The shortest time limit is a minute, so this one runs beside the other tests.
    cd /home/user2 || return
    as_user -u user2 sbatch --parsable --time=1 --region=eastus --wrap 'echo saved >result; sleep inf' >job
}

ends_with_summary() {
    [[ $(tail -n 1 "slurm-$1.out") == 'sregion: sent home: '* ]]
}

# The processes of one of sregion-step's commands for a job.
helpers() {
    on_node "$1" pgrep --full "sregion-step $2 job=$1 "
}

# files_at_home CONDITION: tests their number, since the copy threads deliver in no fixed order.
files_at_home() {
    local files=(d/[0-9]*)
    test "${#files[@]}" "$@"
}

@test "after a failure" {
    local job
    job=$(remote <<<'echo saved >result; exit 3')
    finish "$job" FAILED
    has result saved
    scontrol show job "$job" | grep ExitCode=3:0
    ends_with_summary "$job"
}

@test "after a kill by signal" {
    local job
    job=$(remote <<<'echo saved >result; kill -KILL $$')
    finish "$job" FAILED
    has result saved
    ends_with_summary "$job"
}

@test "after scancel, from every node, with what the job wrote as it died" {
    local job
    job=$(remote -p hpc -N2 <<'END'
trap 'echo dying >trapped; exit 1' TERM
srun sh -c 'echo saved >result$SLURM_NODEID'
pause
END
    )
    wait_until is_paused "$job"
    scancel "$job"
    finish "$job" CANCELLED
    has result0 saved
    has result1 saved
    has trapped dying
    grep CANCELLED "slurm-$job.out"
    ends_with_summary "$job"
    is_cleaned_up "$job"
}

@test "after a requeue, and the next run goes on from there" {
    local job
    job=$(remote --open-mode=append <<<'echo run ${SLURM_RESTART_COUNT:-0} | tee -a runs; pause')
    wait_until is_paused "$job"
    scontrol requeue "$job"
    wait_until has runs 'run 0'
    wait_until job_is "$job" PENDING
    # slurmd refuses a new run in the second in which it revoked the old one.
    scontrol update job="$job" starttime=now+3
    wait_until -t 200 grep 'run 1' "slurm-$job.out"
    proceed "$job"
    finish "$job"
    has runs 'run 0' 'run 1'
    [[ $(names) == runs ]]
}

@test "after slurmstepd itself is killed" {
    local job stepd
    job=$(remote --no-requeue <<<'echo saved >result; echo $PPID $$ >/dev/shm/pids; pause')
    wait_until is_paused "$job"
    read -r -a stepd < <(on_node "$job" cat /dev/shm/pids)
    on_node "$job" kill -KILL "${stepd[@]}"
    scancel "$job"
    wait_until job_is_gone "$job"
    has result saved
    is_cleaned_up "$job"
    wait_until prints "" helpers "$job" step-start
}

@test "a copy that is killed half-way finishes on the next try" {
    local job pids
    job=$(remote <<<'mkdir d; for i in $(seq 24); do head -c 10M /dev/urandom >d/$i; done; md5sum d/* >sums; pause')
    wait_until is_paused "$job"
    # With little room the copy stops in the middle, and is killed during its retries.
    mount -o remount,size=150M /home
    proceed "$job"
    wait_until files_at_home -ge 5
    # The first supervises. The second copies, and comes and goes with each try.
    mapfile -t pids < <(helpers "$job" step-finish)
    on_node "$job" sh -c 'kill -KILL "$0" && { kill -KILL "$@" 2>/dev/null; true; }' "${pids[@]}"
    files_at_home -lt 24
    mount -o remount,size=4G /home
    finish "$job"
    md5sum --quiet --check sums
    [[ $(names) != *sregion* ]]
    rm -r d
}

@test "scancel during a copy that hangs drains no node" {
    local job
    set_key node deliver_retry 0s # for a VM that no other test gets
    job=$(remote --region=eastus --nodelist=htc-eastus-4 <<<'echo saved >result; pause')
    wait_until is_paused "$job"
    azsim fault home-hang --node htc-eastus-4
    proceed "$job"
    wait_until helpers "$job" step-finish
    scancel "$job"
    # Its one try takes the epilog 20 s, which outlasts KillWait and UnkillableStepTimeout.
    wait_until grep -q "job $job: its output is held" \
        "/var/log/sandbox/vms/$(job_nodes "$job")/sregion-node.log"
    no_node_is_drained
    azsim clear
    wait_until has result saved
}

@test "after its directory was deleted at home" {
    local job
    as_user mkdir run
    job=$(cd run && remote -p hpc <<<'echo saved >result; pause')
    wait_until is_paused "$job"
    rm -r run
    scancel "$job"
    finish "$job" CANCELLED
    has run/result saved
    grep 'has been made again' "run/slurm-$job.out"
}

@test "after the time limit" {
    cd /home/user2
    wait_until -t 150 job_is_gone "$(cat job)"
    job_is "$(cat job)" TIMEOUT
    has result saved
    ends_with_summary "$(cat job)"
}
