# Held output outlasts the job that keeps its node busy.

load common
load jobs
load held

setup_file() {
    use_overlay
    use_stream_route
    give_up_on_nodes_soon
}

state_has() {
    scontrol show node "$1" | grep " State=[A-Z_+]*$2"
}

# Suspend has run for the node, and has decided.
was_suspended() {
    grep -E "node=$1 .*(keeping its VM|deleting the VM)" /var/log/sregion/sregion.log
}

@test "a VM that is cut off outlasts suspend, reconcile and resume, and then delivers" {
    local job other node=htc-westus2-1
    job=$(refused_job --nodelist=$node)
    cut_off add $node
    wait_until was_suspended $node
    has_vm $node
    grep "node=$node .*keeping its VM.*output of job $job" /var/log/sregion/sregion.log
    wait_until state_has $node POWERED_DOWN
    # So many at once are found by listing.
    "$(sed -n 's/^SuspendProgram=//p' /etc/slurm/sregion-slurm.conf)" 'htc-westus2-[1-4],htc-eastus-[1-4]'
    has_vm $node
    rm -r /var/lib/sregion/*
    sregion reconcile
    has_vm $node
    is_held "$job"
    state_has $node 'DOWN+CLOUD'

    scontrol update nodename=$node state=resume
    other=$(cd .. && remote --nodelist=$node <<<true)
    wait_until grep "node=$node .*cannot start.*output of job $job" /var/log/sregion/sregion.log
    scancel "$other"
    has_vm $node

    chown user1 .
    cut_off del $node
    wait_until is_not_held "$job"
    has result saved
    reconcile_until is_powered_off $node
}

@test "a drained node that reboots keeps its output, and delivers it" {
    local job node=htc-westus2-2
    job=$(refused_job --nodelist=$node)
    scontrol update nodename=$node state=drain reason=maintenance
    azsim reboot $node
    wait_until was_suspended $node
    sregion reconcile
    has_vm $node
    is_held "$job"
    chown user1 .
    wait_until is_not_held "$job"
    has result saved
    reconcile_until is_powered_off $node
}

@test "a stopped VM with output stays past hold_time, until that is released" {
    local job node=htc-westus2-3
    sed -i 's/^\[node\]/&\nhold_time = 15s/' /etc/slurm/sregion.conf
    job=$(refused_job --nodelist=$node)
    azsim stop $node
    wait_until held_state_is "$job" overdue
    wait_until was_suspended $node
    sregion reconcile
    has_vm $node
    is_held "$job"
    sregion held --release "$job"
    reconcile_until is_powered_off $node
}
