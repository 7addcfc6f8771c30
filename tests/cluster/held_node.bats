# Held output through a release, a drain, a reboot and an outage of slurmctld.

load common
load jobs
load held

setup_file() {
    use_overlay
    use_stream_route
    set_key node deliver_retry 1s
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

@test "only a cancel of the placeholder job releases the output, and not any other end of it" {
    local job first
    job=$(refused_job)
    queued() { squeue --noheader --partition=sregion-held --name="kept-$job" --states=pending --format=%i | grep .; }
    first=$(queued)
    scontrol release "$first"
    script() {
        on_node "$job" pgrep --parent "$(on_node "$job" pgrep --oldest --full "^slurmstepd: .$first.batch")" \
            --full "hold job=$job "
    }
    wait_until script
    on_node "$job" kill -KILL "$(script)"
    finish "$first" FAILED
    wait_until queued
    chown user1 .
    wait_until is_not_held "$job"
    has result saved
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

keep_alive_jobs() {
    squeue --noheader --partition=sregion-held --name="held-$1" --format='%i %T'
}

@test "after a quick reboot one running keep-alive job takes the old one's place, and goes with the output" {
    local job old
    job=$(refused_job)
    old=$(keep_alive_jobs "$job")
    azsim reboot "$(job_nodes "$job")"
    is_replaced() { [[ $(keep_alive_jobs "$job") =~ ^[0-9]+\ RUNNING$ && ${BASH_REMATCH[0]} != "$old" ]]; }
    wait_until -t 30 is_replaced
    [[ ! -e result ]]
    chown user1 .
    wait_until is_not_held "$job"
    has result saved
}

@test "no keep-alive job is left when a reboot sends the output home, or finds it gone" {
    local job node gone
    for gone in no yes; do
        enter_new_directory
        job=$(refused_job)
        node=$(job_nodes "$job")
        azsim exec "$node" kill -STOP "$(azsim exec "$node" pgrep --oldest --full "hold job=$job ")"
        chown user1 .
        [[ $gone == no ]] || azsim exec "$node" rm -r "/var/lib/sregion-node/held/$job"
        begin_reboot "$node"
        wait_until -t 30 is_not_held "$job"
        [[ $gone == yes ]] || has result saved
        wait_for_rejoin "$node"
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
    wait_until grep "node=$node .*keeping its VM" /var/log/sregion/sregion.log
    azsim request DELETE Microsoft.Compute/virtualMachines/$node
    wait_until has_no_vm $node
    sregion reconcile --dry-run
    is_held "$job"
    sregion reconcile
    scontrol update nodename=$node state=resume || true # powering down may have done that
    is_not_held "$job"
}

@test "reconcile leaves a node that answers again after Slurm gave it up, until it has delivered" {
    local job node=htc-westus2-4
    job=$(refused_job --nodelist=$node)
    scontrol update nodename=$node state=down reason='Not responding'
    wait_until prints '' keep_alive_jobs "$job"
    run -0 sregion reconcile
    [[ $output != *$node* ]]
    is_held "$job"
    chown user1 .
    wait_until is_not_held "$job"
    has result saved
    sregion reconcile
    wait_until has_no_vm $node
    reconcile_until no_node_is_drained
}

@test "with slurmctld away as well as home, the job still fails, and one whose home is up does not" {
    local job healthy node other
    job=$(remote <<<'echo saved >result; pause')
    healthy=$(remote -p hpc -N2 <<<'srun sh -c "touch fine\$SLURM_NODEID"; pause')
    wait_until is_paused "$job"
    wait_until is_paused "$healthy"
    node=$(job_nodes "$job")
    other=$(job_nodes "$healthy" | head -n 1)
    azsim fault home-down --node "$node"
    testbed stop
    # Each request of ours waits this long for slurmctld.
    azsim exec "$node" sh -c 'echo MessageTimeout=2 >>/run/slurm/conf/slurm.conf'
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
