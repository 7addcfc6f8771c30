# When home is down or full, a job in the cached mode gets an error or waits, and loses nothing.

load common
load jobs
load held
load cached

setup_file() {
    set_key node deliver_retry 1s
    keep_idle_nodes
}

@test "a job that needs nothing of home rides out an outage" {
    local job fault
    for fault in home-down home-hang; do
        enter_new_directory
        job=$(job_to_back_up <<<'cat result; pause; mkdir next')
        back_up "$job" $fault
        step_on "$job"
        azsim clear
        wait_until backlog_is_home "$job"
        proceed "$job"
        finish "$job"
        has "slurm-$job.out" 'last words' saved
        [[ -d next ]]
        wait_until leaves_nothing "$job"
    done
}

@test "with home down, fsync, syncfs and a new socket fail, and do not pretend that the files are there" {
    local job
    job=$(job_to_back_up <<'END'
exec >/dev/null 2>&1 3>&-
for call in 'sync result' 'sync --file-system result' ': </dev/tcp/10.0.0.4/22'{,}; do
    (eval "$call") 2>&1 | head -n 1 >>/dev/shm/refusals
done
pause
END
    )
    back_up "$job" home-down
    step_on "$job"
    backlog_is_unsent
    azsim clear
    proceed "$job"
    finish "$job"
    backlog_is_home "$job"
    prints 4 on_node "$job" grep -c 'not connected$' /dev/shm/refusals
}

@test "a lock stays taken until what was written under it is at home" {
    local job take_fcntl='import fcntl; fcntl.lockf(open("by-fcntl", "a"), fcntl.LOCK_EX | fcntl.LOCK_NB)'
    job=$(paused_job <<'END'
echo >sample
exec 3>>by-flock; flock 3
coproc /usr/bin/python3 -Ic 'import fcntl
lock = open("by-fcntl", "a"); fcntl.lockf(lock, fcntl.LOCK_EX); print(flush=True); input()'
read -r <&"${COPROC[0]}"
sync; pause
echo saved >result
exec 3>&-
echo >&"${COPROC[1]}"
while [[ -L /proc/$COPROC_PID/fd/3 ]]; do sleep 0.1; done
pause
END
    )
    azsim fault home-down
    step_on "$job"
    [[ ! -e result ]]
    run -1 flock --nonblock by-flock true
    run -1 /usr/bin/python3 -Ic "$take_fcntl"
    azsim clear
    flock --timeout=90 by-flock grep saved result
    wait_until /usr/bin/python3 -Ic "$take_fcntl"
    proceed "$job"
    finish "$job"
}

@test "with home down at its end the job fails, and its output is held until home is back" {
    local job next
    job=$(job_to_back_up </dev/null)
    next=$(remote --dependency="afterok:$job" <<<true)
    back_up "$job" home-down
    proceed "$job"
    fails_undelivered "$job"
    [[ $(job_field "$job" Comment) == *'did not get home'* ]]
    wait_until prints DependencyNeverSatisfied job_field "$next" Reason
    run -0 as_user sregion held
    [[ $output == *"$job "*"$PWD"*'not connected'* ]]
    backlog_is_unsent
    azsim clear
    wait_until is_not_held "$job"
    backlog_is_home "$job"
    grep 'did not get home' "slurm-$job.out"
    wait_until leaves_nothing "$job"
}

@test "with home full the job fails, no flag arrives, and all of it does once there is room" {
    local job
    job=$(paused_job <<'END'
echo >sample; pause
yes 0123456789abcde | head -c 16M >big
echo >flag
mkdir next || true
END
    )
    mount -o remount,size=8M /home
    proceed "$job"
    fails_undelivered "$job"
    run -0 as_user sregion held
    [[ $output == *"$job "*'/big": No space left'* ]]
    [[ $(names) == 'big sample' ]]
    mount -o remount,size=4G /home
    wait_until is_not_held "$job"
    cmp big <(yes 0123456789abcde | head -c 16M)
    [[ $(names) == 'big flag sample' ]]
    grep 'mkdir: .*No space left' "slurm-$job.out"
    rm big
}

@test "with home down, a writer that has used up the local disk gets an error, and what it wrote is kept" {
    local job node=htc-eastus-2
    azsim set scratch_size=80M # for a VM that no other test gets
    job=$(paused_job --region=eastus --nodelist=$node <<'END'
echo >sample; pause
dd if=/dev/zero of=big bs=1M count=100 2>/dev/shm/said
END
    )
    azsim set scratch_size=4G
    azsim fault home-down
    proceed "$job"
    wait_until is_held "$job"
    run -0 azsim exec $node cat /dev/shm/said
    [[ $output =~ error\ writing.*not\ connected.*$'\n'([0-9]+)\ bytes ]]
    local written=${BASH_REMATCH[1]}
    azsim clear
    finish "$job" FAILED
    wait_until is_not_held "$job"
    ((written > 0))
    prints "$written" stat -c %s big
    wait_until leaves_nothing "$job"
    rm big
}

@test "held output outlasts a reboot, and a file that changed at home meanwhile keeps both versions" {
    local job node
    job=$(job_to_back_up </dev/null)
    back_up "$job" home-down
    node=$(job_nodes "$job")
    proceed "$job"
    fails_undelivered "$job"
    write result mine
    write rewritten 'mine too'
    echo 'at home' >>log
    begin_reboot "$node"
    azsim clear
    wait_until is_not_held "$job"
    has result mine
    has "result.sregion-$job-$node" saved
    has rewritten 'mine too'
    has "rewritten.sregion-$job-$node" new
    has log begun 'at home' appended
    cmp numbers <(seq 200000)
    grep "result.sregion-$job-$node" "slurm-$job.out"
    wait_for_rejoin "$node"
    wait_until leaves_nothing "$job"
}

@test "after hold_time the VM is deallocated, and --retry brings the backlog home" {
    local job node=htc-eastus-1
    set_key node hold_time 3s
    job=$(job_to_back_up --region=eastus --nodelist=$node </dev/null)
    back_up "$job" home-down
    proceed "$job"
    fails_undelivered "$job"
    reconcile_until held_state_is "$job" deallocated
    azsim clear
    backlog_is_unsent
    sregion held --retry "$job"
    wait_until is_not_held "$job"
    backlog_is_home "$job"
    reconcile_until no_node_is_drained
}
