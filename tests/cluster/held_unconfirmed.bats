# A VM that may have unsent output stays, although its node has not said that it holds any.

load common
load jobs
load held
load mounts

setup_file() {
    sed -i 's/^deliver_retry = .*/deliver_retry = 1s/; s/^idle_time = .*/idle_time = 5s/' \
        /etc/slurm/sregion.conf
    echo SlurmdTimeout=10 >>/etc/slurm/local.conf
    mkdir -p "$SHARES/store"
    printf '%s\n' '[mount never]' 'type = rclone' "source = $(webdav_source 8080)" \
        'options = vfs-write-back=1h' >>/etc/slurm/sregion.conf
    testbed configure
    serve_webdav "$SHARES/store" 8080
}

is_marked() {
    scontrol show node "$1" | grep sregion_unsent
}

is_unmarked() {
    ! is_marked "$1"
}

@test "cut off for long, a VM with a job's output stays and delivers, and one without goes" {
    local job plain requeued node=htc-westus2-1 other=htc-westus2-2 third=htc-eastus-4
    job=$(remote --nodelist=$node --workdir-mode=overlay --no-requeue <<<'echo saved >result; pause')
    plain=$(remote --nodelist=$other --workdir-mode=shared --no-requeue <<<pause)
    requeued=$(remote --region=eastus --nodelist=$third --workdir-mode=scratch <<<'echo first >run; pause')
    wait_until is_paused "$job"
    wait_until is_paused "$plain"
    wait_until is_paused "$requeued"
    is_not_held "$job"
    is_unmarked $other
    as_user sregion why --json "$job" | jq --exit-status '.obstacles == []'
    cut_off add $node
    cut_off add $other
    cut_off add $third
    azsim fault home-down --node $third
    proceed "$requeued"
    wait_until grep "node=$node .*keeping its VM.*output of job $job" /var/log/sregion/sregion.log
    wait_until has_no_vm $other

    rm -r /var/lib/sregion/*
    testbed restart
    sregion reconcile
    has_vm $node
    held_state_is "$job" unconfirmed
    sregion status | grep "$job .*user1 .*$node .*unconfirmed"
    as_user sregion why "$job" | grep "Now: its output is unconfirmed: .*$node"
    as_user sregion why --json "$plain" | jq --exit-status '.obstacles == []'
    sregion metrics | grep -x 'sregion_held_outputs_by_state{.*state="unconfirmed"} 2'

    # The script still runs there, and nothing but the node itself will end it.
    cut_off del $node

    # This one has ended, and its step waits to fail a job that Slurm has since requeued.
    wait_until grep "job $requeued cannot be failed yet" "/var/log/sandbox/vms/$third/slurm/slurmd.log"
    job_is "$requeued" PENDING
    azsim clear
    cut_off del $third
    wait_until is_not_held "$requeued"
    has run first
    job_is "$requeued" PENDING
    scancel "$requeued"

    wait_until is_not_held "$job"
    has result saved
    POLL_SECONDS=2 wait_until is_reconciled_away $node
}

@test "a writable FUSE mount keeps a silent VM, and its daemon's death fails no requeued job" {
    local job watcher node=htc-eastus-4
    job=$(remote --region=eastus --nodelist=$node --workdir-mode=shared --mount=never \
        <<<'[ "$SLURM_RESTART_COUNT" ] || echo saved >"$SREGION_MOUNTS/never/result"; pause')
    wait_until is_paused "$job"
    is_marked $node
    # The watcher would end the run as well, so it is paused until the monitor has decided.
    watcher=$(azsim exec $node pgrep --oldest --full 'sregion-node watch-holds')
    azsim exec $node kill -STOP "$watcher"
    cut_off add $node
    wait_until grep "node=$node .*keeping its VM.*output of job $job" /var/log/sregion/sregion.log
    scontrol update jobid="$job" reqnodelist=htc-eastus-3 starttime=now
    wait_until job_is "$job" RUNNING
    azsim exec $node kill -KILL "$(azsim exec $node pgrep --full '^rclone mount ')"
    cut_off del $node
    wait_until azsim exec $node test -e "/var/lib/sregion-node/jobs/$job/failed"
    azsim exec $node kill -CONT "$watcher"
    wait_until has "sregion-$job-$node-unsent/never/result" saved
    job_is "$job" RUNNING
    proceed "$job"
    finish "$job"
    POLL_SECONDS=2 wait_until is_reconciled_away $node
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
    POLL_SECONDS=2 wait_until is_reconciled_away $node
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
    is_kept() { sregion reconcile && grep "node=$node .*keeping its VM" /var/log/sregion/sregion.log; }
    POLL_SECONDS=2 wait_until is_kept
    wait_until is_unmarked $other
    run ! as_user sregion held --release "$job"
    sregion held --release "$job"
    POLL_SECONDS=2 wait_until is_reconciled_away $node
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
    is_back() { sregion reconcile && no_node_is_drained; }
    POLL_SECONDS=2 wait_until is_back
}
