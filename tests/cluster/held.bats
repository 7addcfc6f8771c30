# When home cannot take the output, the node holds it.

load common
load jobs

setup_file() {
    sed -i 's/^deliver_retry = .*/deliver_retry = 10s/' /etc/slurm/sregion.conf
}

is_held() {
    sregion held --json | jq --exit-status "any(.held[]; .job == $1)"
}

is_not_held() {
    sregion held --json | jq --exit-status "all(.held[]; .job != $1)"
}

has_vm() {
    cloud_is "any(.vms[]; .name == \"$1\")"
}

has_no_vm() {
    cloud_is "all(.vms[]; .name != \"$1\")"
}

# Prints the id of a job that has written "saved" to "result" and then found home down.
job_without_home() {
    local job
    job=$(remote "$@" <<<'echo saved >result; pause; echo last words')
    wait_until is_paused "$job"
    azsim fault home-down >&2
    proceed "$job"
    echo "$job"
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
    job=$(job_without_home)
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

@test "with slurmctld away as well, the job still fails, and one whose home is up does not" {
    local job healthy node other
    job=$(remote <<<'echo saved >result; pause')
    healthy=$(remote -p hpc -N2 <<<'srun sh -c "touch fine\$SLURM_NODEID"; pause')
    wait_until is_paused "$job"
    wait_until is_paused "$healthy"
    node=$(job_nodes "$job")
    other=$(job_nodes "$healthy" | head -n 1)
    azsim fault home-down --node "$node"
    testbed stop
    azsim exec "$node" rm "/dev/shm/paused-$job"
    azsim exec "$other" rm "/dev/shm/paused-$healthy"
    # Past the point where one try at failing the job would have timed out.
    wait_until -t 150 grep -q "job $job cannot be failed yet" "/var/log/sandbox/vms/$node/slurm/slurmd.log"
    testbed restart
    finish "$job" FAILED
    finish "$healthy"
    [[ -e fine0 && -e fine1 ]]
    azsim clear
    wait_until has result saved
}

@test "an admin can release held output, and a user cannot" {
    local job
    job=$(job_without_home)
    finish "$job" FAILED
    wait_until prints RUNNING squeue -h -p sregion-held -n "held-$job" -o %T
    run ! as_user sregion held --release "$job"
    run ! sregion held --release 99999
    [[ $output == *'no output of job 99999 is held' ]]
    sregion held --release "$job"
    wait_until is_not_held "$job"
    is_cleaned_up "$job"
    [[ ! -e result ]]
}

@test "a drained node keeps its held output" {
    local job node
    job=$(remote <<<'echo saved >result; pause')
    wait_until is_paused "$job"
    node=$(job_nodes "$job")
    scontrol update nodename="$node" state=drain reason=maintenance
    azsim fault home-down
    proceed "$job"
    wait_until grep -q "job $job: the epilog waits" "/var/log/sandbox/vms/$node/sregion-node.log"
    job_is "$job" COMPLETING
    wait_until is_held "$job"
    azsim clear
    finish "$job" FAILED
    is_not_held "$job"
    has result saved
    scontrol update nodename="$node" state=resume
}

holders() {
    squeue --noheader --partition=sregion-held --name="held-$1" --format='%i %T'
}

# Prints the id of a job whose output home refuses, also after a reboot, until `chown user1 .`.
refused_job() {
    local job
    job=$(remote <<<'echo saved >result; pause')
    wait_until is_paused "$job"
    chown root .
    proceed "$job"
    finish "$job" FAILED
    wait_until prints RUNNING squeue -h -p sregion-held -n "held-$job" -o %T
    wait_until on_node "$job" pgrep --full "hold job=$job "
    echo "$job"
}

@test "after a quick reboot one live holder takes the old one's place, and goes with the output" {
    local job old
    job=$(refused_job)
    old=$(holders "$job")
    azsim reboot "$(job_nodes "$job")"
    is_replaced() { [[ $(holders "$job") =~ ^[0-9]+\ RUNNING$ && ${BASH_REMATCH[0]} != "$old" ]]; }
    wait_until -t 30 is_replaced
    [[ ! -e result ]]
    chown user1 .
    wait_until is_not_held "$job"
    has result saved
}

@test "no holder is left when a reboot sends the output home, or finds it gone" {
    local job node gone
    for gone in no yes; do
        enter_new_directory
        job=$(refused_job)
        node=$(job_nodes "$job")
        azsim exec "$node" kill -STOP "$(azsim exec "$node" pgrep --oldest --full "hold job=$job ")"
        chown user1 .
        [[ $gone == no ]] || azsim exec "$node" rm -r "/var/lib/sregion-node/held/$job"
        azsim reboot "$node"
        wait_until -t 30 is_not_held "$job"
        [[ $gone == yes ]] || has result saved
    done
}

@test "reconcile takes output off the list once its VM is gone, and not before" {
    local job node=htc-eastus-4
    job=$(remote --region=eastus --nodelist=$node <<<'echo saved >result; pause')
    wait_until is_paused "$job"
    scontrol update nodename=$node state=drain reason=maintenance
    azsim fault home-down
    proceed "$job"
    wait_until is_held "$job"
    sregion reconcile
    is_held "$job"
    scontrol update nodename=$node state=down reason=maintenance
    scontrol update nodename=$node state=power_down_force
    wait_until has_no_vm $node
    sregion reconcile --dry-run
    is_held "$job"
    sregion reconcile
    scontrol update nodename=$node state=resume || true # powering down may have done that
    is_not_held "$job"
}

@test "after hold_time the output is given up, and the VM goes" {
    local job node=htc-southcentralus-4
    sed -i 's/^\[node\]/&\nhold_time = 15s/' /etc/slurm/sregion.conf
    job=$(job_without_home --region=southcentralus --nodelist=$node --workdir-mode=scratch)
    finish "$job" FAILED
    is_held "$job"
    wait_until has_no_vm $node
    grep "job $job: its held output is discarded, because hold_time is up" "/var/log/sandbox/vms/$node/syslog"
}
