# Nodes' addresses: a VM that gets a deleted VM's address, and nodes that have none yet.

load common
load power

export KEEP_IDLE_NODES=yes
PLACEHOLDER=255.255.255.255
SLURMCTLD_LOG=/var/log/slurm/slurmctld.log

# vanish NODE: deletes its VM behind Slurm's back.
vanish() {
    azsim request DELETE "Microsoft.Compute/virtualMachines/$1"
    wait_until cloud_is "all(.vms[]; .name != \"$1\")"
}

start_sleeper() {
    local job
    job=$(submit --workdir-mode=shared --nodelist="$1" --wrap='echo up; sleep 600')
    wait_until grep up "slurm-$job.out"
    wait_until programs_are_done
    echo "$job"
}

was_requeued() {
    [[ $(job_field "$1" RestartCnt) == 1 ]]
}

nodes_at() {
    sinfo --noheader --Node --format='%N %o' | awk -v address="$1" '$2 == address { print $1 }' | sort -u | xargs
}

# Until resume_power_saving, Slurm calls neither resume nor suspend. It scans the nodes once after
# its start whatever the interval, and logs that with the lock that any later request needs.
pause_power_saving() {
    cp /etc/slurm/local.conf "$BATS_TEST_TMPDIR"
    printf '%s\n' SlurmctldParameters=enable_configless,power_save_min_interval=3600 \
        SlurmctldDebug=verbose DebugFlags=Power >>/etc/slurm/local.conf
    truncate --size=0 "$SLURMCTLD_LOG"
    testbed restart 3>&-
    wait_until grep 'Power save mode:' "$SLURMCTLD_LOG"
}

resume_power_saving() {
    cp "$BATS_TEST_TMPDIR/local.conf" /etc/slurm
    testbed restart 3>&-
}

@test "resume takes an address from the node whose VM had it, with its record, and requeues its job" {
    azsim set autoregistration=no
    job=$(start_sleeper htc-westus2-1)
    address=$(vm_field htc-westus2-1 ip)
    vanish htc-westus2-1
    azsim fault no-boot # or the VM might take the address first
    ask_for htc-westus2-2
    wait_until logged 'node=htc-westus2-2 .*record written'
    [[ $(vm_field htc-westus2-2 ip) == "$address" && $(nodes_at "$address") == htc-westus2-2 ]]
    cloud_is '[.records[].name] == ["htc-westus2-2"]'
    was_requeued "$job"
    [[ -z $(closures) ]]
}

@test "a new VM takes its address from a dead node by itself, when resume was killed" {
    power_up htc-westus2-1
    address=$(vm_field htc-westus2-1 ip)
    vanish htc-westus2-1
    forget_requests
    azsim fault stall --method PUT
    ask_for htc-westus2-2
    wait_until has_sent PUT virtualMachines
    kill_program resume
    wait_until nodes_are_up htc-westus2-2
    [[ $(nodes_at "$address") == htc-westus2-2 && $(node_field htc-westus2-1 NodeAddr) == "$PLACEHOLDER" ]]
    # With no right to list the subscription, the placeholder is the proof.
    azsim roles "$BATS_TEST_DIRNAME/../../conf/azure-role.json="{sandbox,net-rg}
    run sregion reconcile
    azsim roles
    [[ $output == *'htc-westus2-1: '*'its VM is gone'* ]]
    wait_until nodes_are '.*POWER(ING|ED)_DOWN.*' htc-westus2-1
}

@test "no script runs on a VM that answers for a dead node, and one reconcile finds each such node" {
    drained=$(start_sleeper htc-westus2-3)
    power_up 'htc-westus2-[1-2,4]'
    scontrol update nodename=htc-westus2-3 state=drain reason='under study'
    for node in htc-westus2-{1,3,4}; do
        vanish "$node"
        scontrol update nodename="$node" nodeaddr="$(vm_field htc-westus2-2 ip)"
    done
    # shellcheck disable=SC2016
    job=$(submit --workdir-mode=shared --nodelist=htc-westus2-1 --wrap='echo $SLURMD_NODENAME >>ran')
    wait_until grep 'sregion: the script was not run' "slurm-$job.out"
    job_is "$job" RUNNING
    sregion reconcile
    was_requeued "$job"
    was_requeued "$drained"
    [[ $(nodes_at "$(vm_field htc-westus2-2 ip)") == htc-westus2-2 && ! -e ran ]]
    [[ $(node_reason htc-westus2-3) == 'under study'* ]]
    nodes_are '.*DRAIN.*' htc-westus2-3
    nodes_are_up htc-westus2-2
    wait_until nodes_are '.*POWER(ING|ED)_DOWN.*' 'htc-westus2-[1,4]'
}

@test "a node that answers is left alone if its VM may be in a group that cannot be listed" {
    power_up htc-westus2-1
    azsim roles "$BATS_TEST_DIRNAME/../../conf/azure-role.json="{sandbox,net-rg}
    set_key azure dns_resource_group sandbox
    set_key azure resource_group net-rg
    run sregion reconcile
    azsim roles
    ((status == 0))
    nodes_are_up htc-westus2-1
}

@test "slurmctld looks up no name of a starting node, on a reconfigure or a restart" {
    azsim fault throttle --method PUT
    job=$(submit --workdir-mode=shared --region=westus2 --nodes=3 --wrap=true)
    wait_until has_sent PUT virtualMachines 429
    truncate --size=0 $SLURMCTLD_LOG
    [[ $(nodes_at $PLACEHOLDER) == "$(job_nodes "$job" | xargs)" ]]
    scontrol reconfigure
    wait_until scontrol update nodename=htc-eastus-1 comment=reconfigured
    testbed restart 3>&-
    [[ $(nodes_at $PLACEHOLDER) == "$(job_nodes "$job" | xargs)" ]]
    azsim clear
    reconcile_until job_is_gone "$job"
    finish "$job"
    run ! grep 'Unable to resolve' $SLURMCTLD_LOG
}

@test "a job's nodes have the placeholder before Slurm powers them up" {
    local job early=no
    pause_power_saving
    job=$(submit --workdir-mode=shared --nodelist='htc-eastus-[2-3]' --wrap=true)
    wait_until eval '[[ $(nodes_at $PLACEHOLDER) == *"htc-eastus-2 htc-eastus-3"* ]]' &&
        nodes_are '.*POWERED_DOWN.*' 'htc-eastus-[2-3]' && early=yes
    resume_power_saving
    [[ $early == yes ]]
    finish "$job"
}

@test "a node that reconcile powers down again has the placeholder until it is suspended" {
    pause_power_saving
    scontrol update nodename=htc-eastus-1 state=down reason='ResumeTimeout reached'
    miss_ping htc-eastus-1
    sregion reconcile
    sregion reconcile
    address=$(node_field htc-eastus-1 NodeAddr)
    resume_power_saving
    [[ $address == "$PLACEHOLDER" ]]
}
