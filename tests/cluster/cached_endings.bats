# However a job in the cached mode or its daemon ends, its backlog gets home, and its node stays usable.

load common
load jobs
load held
load cached

setup_file() {
    set_key node deliver_retry 5m
    sed -i '/^\[pool hpc\]/,${/^workdir_mode/s/.*/spot = yes/}' /etc/slurm/sregion.conf
    keep_idle_nodes
}

# as_owner JOB COMMAND...: on its node, as user1.
as_owner() {
    on_node "$1" setpriv --reuid=user1 --regid=user1 --clear-groups "${@:2}"
}

# The job's processes have ended, and all that is left is to send its backlog.
has_ended_unsent() {
    ! on_node "$1" pgrep --uid user1 slurm_script && backlog_is_unsent
}

@test "when the daemon is killed, the job fails and is told why" {
    local job
    job=$(job_to_back_up <<<'touch ran-on')
    back_up "$job" home-down
    as_owner "$job" kill -KILL "$(daemon_of "$job")"
    wait_until has_ended_unsent "$job"
    azsim clear
    fails_undelivered "$job"
    backlog_is_home "$job"
    grep 'sregion-homefs on .* has died' "slurm-$job.out"
    wait_until leaves_nothing "$job"
}

@test "srun alone fails and says why when its daemon is killed" {
    local job srun status=0
    as_user srun --region=westus2 --job-name=alone sh -c 'echo saved >result; sleep inf' 2>said 3>&- &
    srun=$!
    wait_until has result saved
    job=$(squeue --noheader --name=alone --format=%i)
    as_owner "$job" kill -KILL "$(daemon_of "$job")"
    wait "$srun" || status=$?
    ((status == 75))
    finish "$job" FAILED
    # In a file at home, if the epilog began before the step had ended.
    grep --recursive 'sregion-homefs on .* has died' .
    wait_until leaves_nothing "$job"
}

@test "a daemon that its user stops or asks to end goes on" {
    local job daemon signal
    job=$(job_to_back_up <<<'cat result')
    back_up "$job" home-down
    daemon=$(daemon_of "$job")
    for signal in TERM HUP INT STOP; do as_owner "$job" kill -$signal "$daemon"; done
    azsim clear
    proceed "$job"
    finish "$job"
    backlog_is_home "$job"
    has "slurm-$job.out" 'last words' saved
    wait_until leaves_nothing "$job"
}

@test "after scancel, with what the job wrote as it died, and before a job that waits for it" {
    local job next
    job=$(job_to_back_up <<<'trap "echo dying >trapped; exit 1" TERM; pause')
    next=$(remote --region=southcentralus --dependency="afterany:$job" --output=../next <<<'cat result trapped')
    back_up "$job" home-down
    step_on "$job"
    scancel "$job"
    wait_until has_ended_unsent "$job"
    job_is "$next" PENDING
    azsim clear
    finish "$job" CANCELLED
    backlog_is_home "$job"
    grep CANCELLED "slurm-$job.out"
    finish "$next"
    has ../next saved dying
    wait_until leaves_nothing "$job"
}

@test "after a requeue, and the next run goes on from there" {
    local job
    job=$(job_to_back_up --open-mode=append <<<'cat result unclosed log >resumed')
    back_up "$job" home-down
    scontrol requeue "$job"
    wait_until has_ended_unsent "$job"
    azsim clear
    wait_until job_is "$job" PENDING
    # slurmd refuses a new run in the second in which it revoked the old one.
    scontrol update job="$job" starttime=now+3
    finish "$job"
    has resumed saved half begun appended
    backlog_is_home "$job"
    wait_until leaves_nothing "$job"
}

@test "after a reboot" {
    local job node
    job=$(job_to_back_up --no-requeue </dev/null)
    back_up "$job" home-down
    node=$(job_nodes "$job")
    begin_reboot "$node"
    azsim clear
    wait_until backlog_is_home "$job"
    wait_for_rejoin "$node"
    finish "$job" NODE_FAIL
    wait_until leaves_nothing "$job"
}

@test "after an eviction's notice, and the job runs again" {
    local job node
    job=$(job_to_back_up --partition=hpc --open-mode=append <<<'cat result unclosed log >resumed')
    back_up "$job" home-down
    node=$(job_nodes "$job")
    azsim evict "$node" --notice 600
    wait_until has_ended_unsent "$job"
    has_vm "$node"
    azsim clear
    wait_until has_no_vm "$node"
    backlog_is_home "$job"
    # Slurm would let a requeued job wait for two minutes.
    job_is_gone "$job" || scontrol update jobid="$job" starttime=now || true
    finish "$job"
    has resumed saved half begun appended
    wait_until no_node_is_drained
}

@test "after the time limit, which does not count the wait for home of a script that ended in time" {
    local late timely top=$PWD
    as_user mkdir late timely
    late=$(cd late && job_to_back_up --time=10 --exclusive </dev/null)
    timely=$(cd timely && job_to_back_up --time=10 --exclusive </dev/null)
    cd "$top/timely"
    back_up "$timely" home-down
    cd "$top/late"
    back_up "$late" home-down
    scontrol update job="$timely" endtime=now+15
    proceed "$timely"
    scontrol update job="$late" endtime=now+15
    wait_until job_is "$late" COMPLETING
    wait_until has_ended_unsent "$late"
    azsim clear
    finish "$late" TIMEOUT
    backlog_is_home "$late"
    grep 'DUE TO TIME LIMIT' "slurm-$late.out"
    cd "$top/timely"
    finish "$timely"
    backlog_is_home "$timely"
    wait_until leaves_nothing "$late"
}
