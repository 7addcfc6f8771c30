# After hold_time a VM is deallocated if its OS disk can keep the output, and stays if not.

load common
load jobs
load held

setup_file() {
    set_key node deliver_retry 1s
    set_key node hold_time 3s
    set_key 'pool hpc' ephemeral_os_disk yes
    keep_idle_nodes
}

# vm_is NODE STATE
vm_is() {
    cloud_is "any(.vms[]; .name == \"$1\" and .state == \"$2\")"
}

cost_per_hour_is() {
    sregion status --json | jq --exit-status ".cost_per_hour $1"
}

stays_because() {
    sregion held --json | jq --exit-status ".held[] | select(.job == $1).vm_stays | test(\"$2\")"
}

@test "after hold_time the VM is deallocated and costs nothing, and --retry brings the output home" {
    local job node=htc-westus2-1
    azsim roles "$BATS_TEST_DIRNAME/../../conf/azure-role.json=/subscriptions/00000000-0000-0000-0000-000000000000"
    write input old
    write doomed old
    write tree/leaf old
    job=$(remote --nodelist=$node --workdir-mode=overlay --stage-in=input \
        <<<'echo saved >result; ln -s result link; rm doomed; mv tree moved; pause; echo last words')
    wait_until is_paused "$job"
    write input 'changed at home'
    chown root .
    proceed "$job"
    finish "$job" FAILED
    reconcile_until held_state_is "$job" deallocated
    vm_is $node deallocated
    sregion reconcile
    cost_per_hour_is '== 0'

    chown user1 .
    run ! as_user sregion held --retry "$job"
    azsim fault capacity --count 1
    run ! sregion held --retry "$job"
    [[ $output == *AllocationFailed* ]]
    held_state_is "$job" deallocated
    sregion held --retry "$job"
    cost_per_hour_is '> 0'
    wait_until is_not_held "$job"
    grep "job $job: its output is restored" "/var/log/sandbox/vms/$node/sregion-node.log"
    [[ $(names) == 'input link moved moved/leaf result' ]]
    has link saved
    has input 'changed at home'
    [[ $(grep -c 'last words' "slurm-$job.out") == 1 ]]
    reconcile_until no_node_is_drained
}

@test "a VM that is started in Azure, and never reaches slurmctld, is deallocated again" {
    local job node=htc-westus2-2 program=/usr/local/libexec/sregion/sregion-node
    job=$(remote --nodelist=$node --workdir-mode=overlay <<<'echo saved >result; pause')
    wait_until is_paused "$job"
    azsim exec $node mv $program $program.away
    chown root .
    proceed "$job"
    reconcile_until held_state_is "$job" deallocated
    azsim request POST "Microsoft.Compute/virtualMachines/$node/start"
    wait_until vm_is $node running
    reconcile_until vm_is $node deallocated
    wait_until held_state_is "$job" deallocated
    sregion held --release "$job"
    reconcile_until is_powered_off $node
}

@test "a VM stays if its OS disk is ephemeral or too small, says why, and still delivers" {
    local ephemeral large
    ephemeral=$(remote -p hpc --workdir-mode=scratch <<<'echo saved >one; pause')
    large=$(remote --region=eastus --workdir-mode=scratch <<<'head -c 20M /dev/zero >two; pause')
    wait_until is_paused "$ephemeral"
    wait_until is_paused "$large"
    on_node "$large" sh -c 'fallocate -l $(($(df -B1 --output=avail / | tail -n 1) - 70000000)) /filler'
    chown root .
    proceed "$ephemeral"
    proceed "$large"
    wait_until stays_because "$large" 'OS disk cannot take the output.*os_disk_size'
    reconcile_until stays_because "$ephemeral" 'OS disk is ephemeral'
    vm_is "$(job_nodes "$ephemeral")" running
    vm_is "$(job_nodes "$large")" running
    sregion metrics | grep -x 'sregion_held_outputs_by_state{.*state="overdue"} 2'
    chown user1 .
    wait_until has one saved
    wait_until prints $((20 << 20)) stat -c %s two
    reconcile_until is_powered_off "$(job_nodes "$ephemeral")"
}
