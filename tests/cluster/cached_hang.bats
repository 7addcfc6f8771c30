# A job in the cached mode can be ended while home hangs. It drains no node, and loses nothing.

load common
load jobs
load held
load cached

setup_file() {
    echo UnkillableStepTimeout=20 >>/etc/slurm/local.conf
    set_key node deliver_retry 0s
    keep_idle_nodes
}

# is_waiting JOB PROGRAM: for an answer of the daemon's.
is_waiting() {
    on_node "$1" ps -C "$2" -o wchan:30= | grep request_wait_answer
}

steps_of() {
    squeue --noheader --steps --jobs="$1" --format=%i | sed 's/.*[.]//' | xargs
}

# The epilogs outlast KillWait and UnkillableStepTimeout, so all of these share one wait.
@test "a call waits while home hangs, and scancel or the daemon's death ends a job in any state" {
    local -A jobs scripts=([idle]=pause [waiting]='mkdir next' [exiting]=': >/dev/shm/exiting'
        [ended]='exec 3>&- >/dev/null 2>&1' [orphan]='mkdir next')
    local kind job logging top=$PWD
    logging=$(remote --region=eastus --exclusive <<'END'
srun --output=task bash -c 'while echo line; do sleep 0.5; done' || pause
END
    )
    for kind in "${!scripts[@]}"; do
        as_user mkdir "$top/$kind"
        cd "$top/$kind"
        jobs[$kind]=$(job_to_back_up --exclusive --region="$([[ $kind == orphan ]] && echo eastus || echo westus2)" \
            <<<"${scripts[$kind]}")
    done
    wait_until test -s "$top/task"
    azsim fault home-hang --node "$(job_nodes "$logging")"
    for kind in "${!jobs[@]}"; do
        cd "$top/$kind"
        back_up "${jobs[$kind]}" home-hang
        proceed "${jobs[$kind]}"
    done
    wait_until is_waiting "${jobs[waiting]}" mkdir
    wait_until is_waiting "${jobs[orphan]}" mkdir
    wait_until on_node "${jobs[exiting]}" test -e /dev/shm/exiting
    wait_until on_node "${jobs[ended]}" pgrep --full "sregion-step step-finish job=${jobs[ended]} "

    scancel "$logging.0" "${jobs[idle]}" "${jobs[waiting]}" "${jobs[exiting]}" "${jobs[ended]}"
    on_node "${jobs[orphan]}" kill -KILL "$(daemon_of "${jobs[orphan]}")"
    for job in "${jobs[@]}"; do
        wait_until grep -q "job $job: its output is held" "/var/log/sandbox/vms/$(job_nodes "$job")/sregion-node.log"
    done
    run -1 on_node "$logging" pgrep --uid user1 --exact bash
    no_node_is_drained

    azsim clear
    for kind in "${!jobs[@]}"; do
        cd "$top/$kind"
        job=${jobs[$kind]}
        if [[ $kind == orphan ]]; then fails_undelivered "$job"; else finish "$job" CANCELLED; fi
        wait_until is_not_held "$job"
        backlog_is_home "$job"
        [[ ! -e next ]]
        wait_until leaves_nothing "$job"
    done
    cd "$top"
    proceed "$logging"
    finish "$logging"
    grep "STEP $logging.0 .* CANCELLED" task
}

@test "scancel of one step that waits for home ends that step, and the job goes on" {
    local job
    job=$(remote <<'END'
srun sh -c 'touch begun; until [ -e /dev/shm/hangs ]; do sleep 0.1; done; echo >/home/user1/late' &
pause
wait $! || echo "step ended with $?"
pause
echo saved >result
END
    )
    wait_until test -e begun
    azsim fault home-hang
    on_node "$job" touch /dev/shm/hangs
    wait_until is_waiting "$job" sh
    scancel "$job.0"
    wait_until prints batch steps_of "$job"
    step_on "$job"
    no_node_is_drained
    azsim clear
    proceed "$job"
    finish "$job"
    has result saved
    grep 'step ended with 1[34]' "slurm-$job.out"
    wait_until leaves_nothing "$job"
}
