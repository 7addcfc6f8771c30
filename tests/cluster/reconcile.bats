# sregion reconcile and the cloud: what it deletes, and what it never does.

load common
load jobs
load power

export KEEP_IDLE_NODES=yes

changes() {
    echo $(($(count PUT .) + $(count DELETE .)))
}

# The name that sregion would give a part of that node's VM: FNV-1a of cluster and node.
part_name() {
    python3 - "$1" "$2" <<'END'
import sys
value = 0xcbf29ce484222325
for byte in f"{sys.argv[1]}/{sys.argv[2]}".encode():
    value = (value ^ byte) * 0x100000001b3 % 2**64
print(f"{sys.argv[2]}-{value % 2**32:08x}-00000001")
END
}

# abandon_parts NAME: a NIC and a disk of that name, left by a VM that is gone.
abandon_parts() {
    local vms=Microsoft.Compute/virtualMachines body
    body=$(jq --slurp --arg name "$1" '
        map(select(.method == "PUT" and (.path | test("virtualMachines")))) | last.request | fromjson
        | del(.tags, .properties.osProfile.customData)
        | .properties.storageProfile.osDisk += {name: $name, deleteOption: "Detach"}
        | .properties.networkProfile.networkInterfaceConfigurations[0] |=
              (.name = $name | .properties.deleteOption = "Detach")' /var/log/sandbox/traffic.jsonl)
    azsim request PUT $vms/donor "$body" >/dev/null
    wait_until cloud_is 'any(.vms[]; .name == "donor" and .state == "running")'
    azsim request DELETE $vms/donor
    wait_until cloud_is 'all(.vms[]; .name != "donor")'
}

@test "a healthy cluster needs only listings, however they are paged or lag" {
    power_up 'htc-westus2-[1-2]'
    azsim set page_size=1 empty_pages=yes
    forget_requests
    run -0 sregion reconcile
    [[ -z $output ]]
    (($(count GET 'virtualMachines/|networkInterfaces/|/A/') == 0))
    azsim set list_lag=600
    run -0 sregion reconcile
    [[ -z $output ]]
    (($(changes) == 0))
    nodes_are_up 'htc-westus2-[1-2]'
}

@test "VMs and records that no node needs go, with no state directory; a dry run only says so" {
    plant_ours htc-westus2-1
    plant_ours retired-westus2-7
    put_record htc-eastus-2 10.3.0.99 sandbox
    scontrol update nodename=htc-eastus-3 nodeaddr=10.3.0.98
    rm -r /var/lib/sregion
    run -0 sregion reconcile --dry-run
    [[ $(grep -o '^[^ ]*: would remove' <<<"$output" | cut -d: -f1 | sort | xargs) == \
        'htc-eastus-2 htc-eastus-3 htc-westus2-1 retired-westus2-7' ]]
    (($(changes) == 0))
    [[ $(node_field htc-eastus-3 NodeAddr) == 10.3.0.98 ]]
    sregion reconcile
    cloud_is_empty
    [[ $(node_field htc-eastus-3 NodeAddr) == htc-eastus-3 ]]
}

@test "our leftover NICs and disks go under either naming, and nothing of anyone else's" {
    power_up htc-westus2-1
    for naming in random plain; do
        azsim set nic_name=$naming nic_tags=no disk_tags=no
        abandon_parts "$(part_name sandbox htc-westus2-1)"
        sregion reconcile
        cloud_is '[.vms, .nics, .disks | length] == [1, 1, 1]'
    done
    other=$(part_name other htc-westus2-2)
    abandon_parts "$other"
    azsim plant htc-westus2-2 --region westus2 --tag sregion_cluster=other --tag sregion_node=htc-westus2-2
    put_record htc-westus2-3 10.2.0.99 other
    forget_requests
    run -0 sregion reconcile
    [[ -z $output ]]
    (($(changes) == 0))
    for path in A/htc-westus2-3 Microsoft.Compute/{virtualMachines/htc-westus2-2,disks/"$other"} \
        Microsoft.Network/networkInterfaces/"$other"; do
        azsim request DELETE "$path"
    done
    wait_until cloud_is '[.vms, .nics, .disks | length] == [1, 1, 1]'
}

@test "nothing is deleted on a listing that fails, or while slurmctld does not answer" {
    plant_ours htc-westus2-1
    azsim fault list-fails
    run -1 sregion reconcile
    [[ $output == *'cannot list '*'nothing was deleted'* ]]
    azsim clear
    plant_ours htc-westus2-2
    azsim set page_size=1
    azsim fault later-page-fails
    run -1 sregion reconcile
    [[ $output == *'cannot list '*'nothing was deleted'* ]]
    azsim clear
    testbed stop
    sregion reconcile 3>&- &
    reconcile=$!
    wait_until grep 'sregion-reconcile.*cannot ask slurmctld.*trying again' /var/log/syslog
    (($(changes) == 0))
    testbed restart 3>&-
    wait "$reconcile"
    cloud_is_empty
}

@test "a VM whose delete failed, and whose suspend was killed, goes" {
    azsim set autoregistration=no
    power_up htc-westus2-1
    azsim fault delete-fails
    dismiss htc-westus2-1
    wait_until logged 'will be retried'
    kill_program suspend
    azsim clear
    sregion reconcile
    cloud_is_empty
}

@test "a killed resume is finished, before its request or after it, and one at work is left alone" {
    azsim set autoregistration=no boot_delay=3 nic_delay=2
    azsim fault server-error --method PUT
    job=$(submit --nodelist=htc-westus2-1 --wrap=true)
    wait_until has_sent PUT virtualMachines 500
    run -0 sregion reconcile
    [[ -z $output ]]
    kill_program resume
    azsim clear
    sregion reconcile 3>&- &
    wait_until has_sent PUT virtualMachines 201
    kill -KILL $! || true # on a slow machine, it may be done
    wait $! || true
    sregion reconcile
    finish "$job"
    (($(count PUT virtualMachines 201) == 1))
    [[ $(address_of htc-westus2-1) == "$(vm_field htc-westus2-1 ip)" ]]
}

@test "a running node's address and record are put right" {
    azsim set autoregistration=no
    power_up htc-westus2-1
    put_record htc-westus2-1 10.2.0.99 sandbox
    scontrol update nodename=htc-westus2-1 nodeaddr=10.2.0.99
    sregion reconcile
    [[ $(node_field htc-westus2-1 NodeAddr) == "$(vm_field htc-westus2-1 ip)" ]]
    [[ $(address_of htc-westus2-1) == "$(vm_field htc-westus2-1 ip)" ]]
}

@test "a VM that holds output stays, even when it is stopped, and closing its pool spares it" {
    job=$(remote --workdir-mode=overlay --nodelist=htc-westus2-1 <<<'touch result; pause')
    wait_until is_paused "$job"
    azsim fault home-down --node htc-westus2-1
    proceed "$job"
    is_held() { squeue --noheader --partition=sregion-held --states=running | grep .; }
    wait_until is_held
    azsim fault quota
    ask_for htc-westus2-2
    wait_until nodes_are '.*RESERVED.*' htc-westus2-3
    nodes_are_up htc-westus2-1
    azsim stop htc-westus2-1
    run -0 sregion reconcile
    [[ $output != *htc-westus2-1* ]]
    is_held
    cloud_is 'any(.vms[]; .name == "htc-westus2-1" and .state == "stopped")'
    # With its VM gone there is nothing left to keep.
    azsim request DELETE Microsoft.Compute/virtualMachines/htc-westus2-1
    wait_until cloud_is_empty
    miss_ping htc-westus2-1
    sregion reconcile
    wait_until nodes_are '.*POWER(ING|ED)_DOWN.*' htc-westus2-1
    run -1 is_held
}

@test "an ordinary user is refused, as is a bad command line" {
    run -1 as_user sregion reconcile
    [[ $output == *"only root and Slurm's user"* ]]
    run -2 sregion reconcile --force
}
