# sandbox: --conf tests/cluster/pools.conf
# The checks before a node takes work, and at intervals after.

load common
load jobs
load power
load pools

NODE=plain-westus2-1
SCRIPT=/srv/home/health-script # where home-down spares it

# check_often SCRIPT_BODY: the grace covers a slow DNS answer on a busy machine.
check_often() {
    # shellcheck disable=SC2016
    printf '#!/bin/sh\necho "$1 $SREGION_NODE $SREGION_POOL" >>/run/checks\n%s\n' "${1:-}" >$SCRIPT
    chmod +x $SCRIPT
    set_key node health_script $SCRIPT
    set_key node health_interval 1s
    set_key node health_grace 6s
}

# is_blamed NODE CAUSE_REGEX
is_blamed() {
    grep -E "node $1 reason set to: sregion: unhealthy: $2" /var/log/slurm/slurmctld.log
}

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

@test "a node that fails the site's script at boot takes no work, and its VM is deleted" {
    check_often 'echo "fan is loud"; exit 3'
    local job
    job=$(submit --no-requeue --nodelist=plain-westus2-7 --wrap='touch ran')
    wait_until is_blamed plain-westus2-7 'health_script: .* status 3: fan is loud'
    wait_until has_no_vm plain-westus2-7
    wait_until job_is "$job" PENDING
    wait_until logged 'plain-westus2-7.*bad node: unhealthy: health_script'
    [[ ! -e ran && ! -e /var/log/sandbox/vms/plain-westus2-7/slurm/slurmd.log ]]
}

@test "a wide job leaves a node that is bad at boot with no reconcile, and gives back its other" {
    # shellcheck disable=SC2016
    check_often '[ "$SREGION_NODE" != plain-westus2-5 ] || [ -e /srv/home/mended ]'
    azsim fault no-boot --node plain-westus2-6 --count 1
    local job
    job=$(submit --no-requeue --nodelist='plain-westus2-[5-6]' --wrap=true)
    wait_until note_is "$job" '*sregion: moved: unhealthy: health_script*'
    touch /srv/home/mended
    grep 'node plain-westus2-6 reason set to: sregion: spare' /var/log/slurm/slurmctld.log
    finish "$job"
    [[ $(job_field "$job" Requeue) == 0 ]]
}

@test "a node that lacks a GPU or an InfiniBand adapter is given back" {
    check_often
    azsim fault missing-gpu --node ib-westus2-1
    azsim fault missing-infiniband --node ib-eastus-1
    ask_for ib-westus2-1,ib-eastus-1
    wait_until is_blamed ib-westus2-1 'GPUs: 7 of 8 '
    wait_until is_blamed ib-eastus-1 'InfiniBand: 7 of 8 '
    wait_until cloud_is '.vms == []'
}

@test "a failure that passes within health_grace costs nothing" {
    # shellcheck disable=SC2016
    check_often '[ "$(wc -l </run/checks)" -gt 2 ]'
    set_key node health_grace 10m
    power_up $NODE
    [[ $(azsim exec $NODE grep -cx "boot $NODE plain" /run/checks) == 3 ]]
    (($(count PUT virtualMachines) == 1))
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
