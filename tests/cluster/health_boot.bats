# sandbox: --conf tests/cluster/pools.conf
# The checks before a node takes work.

load common
load jobs
load power
load pools
load health

NODE=plain-westus2-1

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
    check_often '[ "$SREGION_NODE" != plain-westus2-5 ] || [ -e /srv/home/fixed ]'
    azsim fault no-boot --node plain-westus2-6 --count 1
    local job
    job=$(submit --no-requeue --nodelist='plain-westus2-[5-6]' --wrap=true)
    wait_until note_is "$job" '*sregion: moved: unhealthy: health_script*'
    touch /srv/home/fixed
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
