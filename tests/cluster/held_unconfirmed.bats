# A VM that is cut off stays if it may have unsent output, although its node has not said so.

load common
load jobs
load held
load mounts

setup_file() {
    mkdir -p "$SHARES/store"
    printf '%s\n' '[mount never]' 'type = rclone' "source = $(webdav_source 8080)" \
        'options = vfs-write-back=1h' >>/etc/slurm/sregion.conf
    give_up_on_nodes_soon
    serve_webdav "$SHARES/store" 8080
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
    reconcile_until is_powered_off $node
}

@test "a writable FUSE mount keeps a silent VM, and its daemon's death fails no requeued job" {
    local job watcher node=htc-eastus-4
    job=$(remote --region=eastus --nodelist=$node --workdir-mode=shared --mount=never \
        <<<'[ "$SLURM_RESTART_COUNT" ] || echo saved >"$SREGION_MOUNTS/never/result"; pause')
    wait_until is_paused "$job"
    is_marked $node
    # watch-holds would end the run as well, so it is paused until the step monitor has decided.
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
    reconcile_until is_powered_off $node
}
