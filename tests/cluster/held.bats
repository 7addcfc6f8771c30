# When home cannot take the output, the node holds it.

load common
load jobs
load held

setup_file() {
    use_overlay
    use_stream_route
    set_key node deliver_retry 1s
    set_key 'pool htc' idle_time 8s
    testbed configure 3>&-
}

@test "with home down the job fails, its VM stays, and the output arrives when home is back" {
    local job next node idle
    idle=$(remote --region=eastus <<<pause)
    wait_until is_paused "$idle"
    job=$(job_without_home)
    next=$(remote --dependency="afterok:$job" <<<true)
    finish "$job" FAILED
    node=$(job_nodes "$job")
    scontrol show job "$job" | grep ExitCode=75:0
    [[ $(job_field "$job" Comment) == *"did not get home from $node"* ]]
    wait_until prints DependencyNeverSatisfied job_field "$next" Reason
    run -0 as_user sregion held
    [[ $output == *"$job "*user1*"$node"*"$PWD"*'not connected'* ]]

    # A node that falls idle later is gone, so this one has outlived its idle time.
    azsim exec "$(job_nodes "$idle")" umount --lazy /home
    proceed "$idle"
    wait_until has_no_vm "$(job_nodes "$idle")"
    has_vm "$node"
    [[ ! -e result ]]

    azsim clear
    wait_until is_not_held "$job"
    has result saved
    grep -x 'last words' "slurm-$job.out"
    [[ $(tail -n 1 "slurm-$job.out") == 'sregion: sent home: 1 file, 6 bytes'* ]]
    is_cleaned_up "$job"
    wait_until has_no_vm "$node"
}

@test "a short outage is ridden out" {
    local job
    set_key node deliver_retry 5m # for a VM that no other test gets
    job=$(job_without_home --region=eastus --nodelist=htc-eastus-2)
    set_key node deliver_retry 1s
    wait_until grep -q 'will try again' "/var/log/sandbox/vms/$(job_nodes "$job")/sregion-node.log"
    azsim clear
    finish "$job"
    has result saved
}

@test "with home full, nothing is cut short or deleted, and no marker arrives" {
    write renamed precious
    local job
    job=$(remote <<<'head -c 50M /dev/urandom >big; md5sum big >sum; rm renamed; touch .exitcode; pause')
    wait_until is_paused "$job"
    mount -o remount,size=20M /home
    proceed "$job"
    finish "$job" FAILED
    is_held "$job"
    [[ ! -e big && ! -e .exitcode && -e renamed ]]
    grep 'did not get home.*"big".*No space left' "slurm-$job.out"
    mount -o remount,size=4G /home
    wait_until is_not_held "$job"
    md5sum --check sum
    [[ $(names) == '.exitcode big sum' ]]
    rm big
}

@test "a failure on another node than the script's fails the job too" {
    local job other
    job=$(remote -p hpc -N2 <<<'srun sh -c "echo saved >result\$SLURM_NODEID"; pause')
    wait_until is_paused "$job"
    other=$(job_nodes "$job" | tail -n 1)
    azsim fault home-down --node "$other"
    proceed "$job"
    finish "$job" FAILED
    has result0 saved
    sregion held | grep "$other"
    azsim clear
    wait_until has result1 saved
}

@test "srun alone fails when its output cannot go home" {
    local job srun status=0
    as_user srun -p hpc --job-name=alone sh -c 'echo saved >result; touch /dev/shm/paused-$SLURM_JOB_ID
        while test -e /dev/shm/paused-$SLURM_JOB_ID; do sleep 0.1; done' 2>said 3>&- &
    srun=$!
    wait_until prints RUNNING squeue --noheader --name=alone --format=%T
    job=$(squeue --noheader --name=alone --format=%i)
    wait_until is_paused "$job"
    azsim fault home-down
    proceed "$job"
    wait "$srun" || status=$?
    ((status == 75))
    grep 'did not get home' said
    finish "$job" FAILED
    azsim clear
    wait_until has result saved
}
