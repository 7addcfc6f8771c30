# Held output outlasts the job that keeps its node busy.

load common
load jobs
load held

setup_file() {
    use_overlay
    sed -i 's/^deliver_retry = .*/deliver_retry = 1s/; s/^idle_time = .*/idle_time = 10s/' \
        /etc/slurm/sregion.conf
    echo SlurmdTimeout=10 >>/etc/slurm/local.conf
    testbed configure
}

# cut_off add|del NODE: cuts the node off from the head node, or ends that.
cut_off() {
    azsim exec "$2" ip route "$1" blackhole 10.0.0.4/32
}

state_has() {
    scontrol show node "$1" | grep " State=[A-Z_+]*$2"
}

# Suspend has run for the node, and has decided.
was_suspended() {
    grep -E "node=$1 .*(keeping its VM|deleting the VM)" /var/log/sregion/sregion.log
}

is_reconciled_away() {
    sregion reconcile && has_no_vm "$1" && no_node_is_drained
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
    POLL_SECONDS=2 wait_until is_reconciled_away $node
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
    POLL_SECONDS=2 wait_until is_reconciled_away $node
}

@test "a stopped VM with output stays until that is released, or hold_time is up" {
    local job expiring node=htc-westus2-3 other=htc-westus2-4
    job=$(refused_job --nodelist=$node)
    azsim stop $node
    sed -i 's/^\[node\]/&\nhold_time = 15s/' /etc/slurm/sregion.conf
    enter_new_directory
    expiring=$(refused_job --nodelist=$other)
    azsim stop $other
    is_gone() { sregion reconcile && has_no_vm $other && is_not_held "$expiring"; }
    POLL_SECONDS=2 wait_until is_gone
    wait_until was_suspended $node
    sregion reconcile
    has_vm $node
    is_held "$job"
    grep "node=$other: .*job $expiring.*hold_time is up" /var/log/sregion/sregion.log
    sregion held --release "$job"
    POLL_SECONDS=2 wait_until is_reconciled_away $node
}
