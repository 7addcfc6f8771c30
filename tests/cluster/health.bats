# sandbox: --conf tests/cluster/pools.conf
# The checks at intervals, while a node is in service.

load common
load jobs
load power
load pools
load health

NODE=plain-westus2-1

has_been_checked() {
    (($(azsim exec "$1" grep -c ^interval /run/checks) >= $2))
}

# By the second verdict, the node has done all that it will about the first.
has_failed_twice() {
    (($(grep -c 'error: unhealthy' "$(node_log "$1")") >= 2))
}

running_keep_alive_job() {
    squeue --noheader --partition=sregion-held --states=running --format=%i | grep .
}

@test "a disk that turns read-only, a silent DNS and a script that hangs each retire only their node" {
    check_often '[ ! -e /run/hang ] || sleep 600'
    set_key node health_timeout 10s
    power_up 'plain-westus2-[1-4]'
    azsim exec plain-westus2-2 mount -o remount,bind,ro /mnt
    azsim exec plain-westus2-3 sh -c 'echo nameserver 127.0.0.1 >/etc/resolv.conf'
    azsim exec plain-westus2-4 touch /run/hang
    wait_until is_blamed plain-westus2-2 'disk: cannot write in "/mnt/sregion": Read-only'
    wait_until is_blamed plain-westus2-3 'DNS: no server answers'
    wait_until is_blamed plain-westus2-4 'health_script: no result within 10 s'
    wait_until cloud_is '[.vms[].name] == ["plain-westus2-1"]'
}

@test "full disks are no failure, and an admin's drain is left as it is" {
    check_often '[ ! -e /run/sick ]'
    azsim set scratch_size=128M
    power_up $NODE
    run ! azsim exec $NODE sh -c 'cat /dev/zero >/mnt/filler'
    azsim exec $NODE truncate --size=0 /run/checks
    wait_until has_been_checked $NODE 3
    nodes_are_up $NODE

    scontrol update nodename=$NODE state=drain reason=mine
    azsim exec $NODE touch /run/sick
    wait_until has_failed_twice $NODE
    reason_starts $NODE 'mine '
    nodes_are 'IDLE\+CLOUD\+DRAIN' $NODE
}

@test "while home is down a node drains, and returns with its job's output at home" {
    check_often
    local job node=tuned-westus2-1
    job=$(start_job --partition=tuned --workdir-mode=overlay --nodelist=$node <<<'echo precious >result; pause')
    azsim fault home-down
    wait_until reason_starts $node 'sregion: waiting: home: cannot reach'
    job_is "$job" RUNNING
    proceed "$job"
    wait_until grep 'the epilog waits for home' "$(node_log $node)"
    [[ $(vm_field $node state) == running && ! -e result ]]
    azsim clear
    wait_until has result precious
    wait_until nodes_are_up $node
}

@test "an unhealthy node keeps the output that it holds, also through a reboot" {
    check_often '[ ! -e /run/sick ]'
    local job keep_alive node=tuned-westus2-2
    ask_for tuned-westus2-1 # which shows that the fault is not shared
    job=$(start_job --partition=tuned --workdir-mode=overlay --nodelist=$node <<<'echo precious >result; pause')
    chown root .
    proceed "$job"
    finish "$job" FAILED
    azsim exec $node touch /run/sick
    wait_until nodes_are '.*DRAIN.*' $node
    keep_alive=$(running_keep_alive_job)
    azsim reboot $node
    wait_until job_is_gone "$keep_alive"
    wait_until running_keep_alive_job
    azsim exec $node touch /run/sick
    wait_until nodes_are '(MIXED|ALLOCATED).*DRAIN.*' $node
    [[ ! -e result ]]
    chown user1 .
    wait_until has_no_vm $node
    [[ $(<result) == precious ]]
}
