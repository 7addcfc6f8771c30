# A node's mark for unsent output: when it keeps the VM, and when it goes.

load common
load jobs
load held

setup_file() {
    give_up_on_nodes_soon
}

@test "output outlasts an epilog that is cut short by a reconfigure and a kill" {
    local job node=htc-westus2-3
    job=$(remote --nodelist=$node --workdir-mode=overlay <<<'exec 3>result; echo saved >&3; pause')
    wait_until is_paused "$job"
    azsim fault home-hang --node $node
    scancel "$job"
    wait_until azsim exec $node pgrep --full 'sregion-step job-end'
    scontrol reconfigure
    # shellcheck disable=SC2046
    azsim exec $node kill -KILL $(azsim exec $node pgrep --full 'slurmstepd|sregion-step job-end')
    scontrol update nodename=$node state=power_down_force
    wait_until grep "node=$node .*keeping its VM" /var/log/sregion/sregion.log
    is_held "$job"
    azsim clear
    wait_until has result saved
    reconcile_until is_powered_off $node
}

@test "a series of jobs shares one mark, which leaves no VM behind and keeps an admin's Extra" {
    local job node=htc-eastus-1
    scontrol update nodename=$node extra='rack 7'
    sdiag --reset
    job=$(submit --region=eastus --nodelist=$node --workdir-mode=scratch --array=1-8%2 --wrap=true)
    wait_until job_is_gone "$job"
    wait_until has_no_vm $node
    scontrol show node $node | grep -x ' *Extra=rack 7'
    (($(sdiag | sed -n 's/.*REQUEST_UPDATE_NODE .*count:\([0-9]*\).*/\1/p') < 16))
}

@test "a mark goes with its VM, or when an admin releases it" {
    local job lost node=htc-eastus-2 other=htc-eastus-3
    job=$(remote --region=eastus --nodelist=$node --workdir-mode=scratch --no-requeue <<<pause)
    lost=$(remote --region=eastus --nodelist=$other --workdir-mode=scratch --no-requeue <<<pause)
    wait_until is_paused "$job"
    wait_until is_paused "$lost"
    azsim stop $node
    azsim request DELETE Microsoft.Compute/virtualMachines/$other
    reconcile_until grep "node=$node .*keeping its VM" /var/log/sregion/sregion.log
    wait_until is_unmarked $other
    run ! as_user sregion held --release "$job"
    sregion held --release "$job"
    reconcile_until is_powered_off $node
}

@test "after a reboot, output waits for a scratch disk and a home that come late" {
    local job node=htc-westus2-4 program=/usr/local/libexec/sregion/sregion-node
    job=$(remote --nodelist=$node --workdir-mode=overlay --no-requeue \
        <<<'exec 3>result; echo saved >&3; pause')
    wait_until is_paused "$job"
    azsim exec $node mv $program $program.real
    azsim exec $node install -m 755 /dev/stdin $program <<END
#!/bin/sh
if [ "\$1" = boot ]; then
    mkdir -p /late && mount --bind /mnt /late && umount --lazy /mnt
fi
exec $program.real "\$@"
END
    azsim exec $node sed -i 's|^home_source=.*|home_source=/late-home|' /etc/sregion/node.conf
    azsim reboot $node
    wait_until grep "job $job: .*scratch disk is not mounted" "/var/log/sandbox/vms/$node/sregion-node.log"
    azsim exec $node mount --bind /late /mnt
    wait_until grep "node=$node .*keeping its VM" /var/log/sregion/sregion.log
    is_held "$job"
    [[ ! -e result ]]
    azsim exec $node ln -s /srv/home /late-home
    wait_until is_not_held "$job"
    has result saved
    reconcile_until no_node_is_drained
}
