#!/usr/bin/env bats
# A second slurmctld and sregion.conf, with the same resource group, zone and even node names.

load common
load jobs
load power
load second_controller

export KEEP_IDLE_NODES=yes

# belongs_to CLUSTER NODE: its VM does, and its name leads to that VM.
belongs_to() {
    [[ $(azsim request GET "Microsoft.Compute/virtualMachines/$2" | jq -r .tags.sregion_cluster) == "$1" &&
        $(azsim request GET "A/$2" | jq -r .properties.metadata.sregion_cluster) == "$1" &&
        $(address_of "$2") == "$(vm_field "$2" ip)" ]]
}

@test "two clusters run jobs side by side, and neither changes what is the other's" {
    local ours theirs
    azsim set autoregistration=no
    start_other_cluster other
    ours=$(remote --nodelist=htc-westus2-1 <<<'echo ours >first; pause')
    wait_until is_paused "$ours"
    wait_until belongs_to sandbox htc-westus2-1

    # Its first choice of node has a name that is taken.
    theirs=$(submit_to_other --output=theirs.out --wrap='hostname >second')
    other finish "$theirs"
    has second htc-westus2-2
    wait_until belongs_to other htc-westus2-2
    grep -q "node=htc-westus2-1 .*a VM that is not this cluster's" /var/log/other/log
    wait_until programs_are_done

    forget_requests
    sregion reconcile
    other sregion reconcile
    as_slurmctld suspend htc-westus2-2
    (($(count PUT .) + $(count DELETE .) == 0))

    other dismiss htc-westus2-2
    wait_until cloud_is '[.vms[].name, .records[].name] == ["htc-westus2-1", "htc-westus2-1"]'
    belongs_to sandbox htc-westus2-1
    proceed "$ours"
    finish "$ours"
    has first ours
}
