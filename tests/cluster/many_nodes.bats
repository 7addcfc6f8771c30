# Many nodes at once: what that costs in requests, and who waits for whom. The VMs run nothing.

load common
load power

SINGLE='virtualMachines/|networkInterfaces/|operations/|/A/'

setup_file() {
    set_key 'pool htc' max_nodes 150
    set_key 'pool htc' idle_time 1h
    set_key cluster resume_timeout 10m
    set_key cluster capacity_wait 0s
    # slurmctld may ping nodes that were just forced down, and stalls on each name that is unknown.
    printf '127.0.0.1 %s\n' {htc,hpc}-{westus2,eastus,southcentralus}-{1..150} >>/etc/hosts
    testbed configure 3>&-
    azsim set guests=no
    cp "$CONF" "$BATS_FILE_TMPDIR/sregion.conf"
    azsim set | jq -r 'to_entries[] | "\(.key)=\(.value)"' >"$BATS_FILE_TMPDIR/settings"
}

# For so many, SuspendTimeout is quicker than a command for each.
make_available() {
    wait_until nodes_are '.*POWERED_DOWN.*' "$1"
}

start() {
    ask_for "$1"
    wait_until nodes_are '.*POWERING_UP.*' "$1"
    wait_until has_sent PUT virtualMachines
    wait_until programs_are_done
}

stop() {
    dismiss "$1"
    wait_until has_sent DELETE virtualMachines
    wait_until programs_are_done
}

@test "reads grow with pages and not with nodes, and connections are reused" {
    azsim set page_size=100
    nodes='htc-westus2-[1-50],htc-eastus-[1-50],htc-southcentralus-[1-50]'
    start "$nodes"
    diff <(node_field "$nodes" NodeAddr | sort) <(azsim state --compact --no-requests | jq -r '.vms[].ip' | sort)
    requests PUT virtualMachines | jq -e 'length == 150 and (map(.peer_port) | unique | length) <= 32'
    stop "$nodes"
    cloud_is_empty
    (($(count DELETE .) == 150 && $(count GET "$SINGLE") < 15))
    nothing_went_wrong
}

@test "VMs and records that the listings lack are deleted all the same" {
    azsim set autoregistration=no
    start 'htc-westus2-[1-8]'
    (($(count PUT /A/) == 8 && $(count GET /A/) == 0))
    azsim set list_lag=600
    stop 'htc-westus2-[1-8]'
    cloud_is_empty
}

@test "many are deleted while lists fail, and again when a deletion fails" {
    start 'htc-westus2-[1-16]'
    azsim fault delete-fails --count 2
    stop 'htc-westus2-[1-8]'
    cloud_is '.vms | length == 8'
    logged 'will be retried: InternalExecutionError'
    azsim fault list-fails
    forget_requests
    stop 'htc-westus2-[9-16]'
    cloud_is_empty
}

@test "someone else's VM stays, also if it takes a name while the delete waits its turn" {
    start 'htc-westus2-[1-9]'
    azsim plant htc-westus2-10 --region westus2
    azsim set throttle_retry_after=25
    azsim fault throttle --method DELETE --count 1
    dismiss htc-westus2-1
    wait_until has_sent DELETE virtualMachines 429
    forget_requests
    dismiss 'htc-westus2-[2-10]'
    wait_until logged "node=htc-westus2-10 .*leaving a VM that is not this cluster's"
    azsim request DELETE Microsoft.Compute/virtualMachines/htc-westus2-2
    wait_until cloud_is 'all(.vms[]; .name != "htc-westus2-2")'
    azsim plant htc-westus2-2 --region westus2
    wait_until programs_are_done
    cloud_is '.vms | map(.name) | sort == ["htc-westus2-10", "htc-westus2-2"]'
    (($(count DELETE 'westus2-(2|10)$') == 0))
    azsim request DELETE Microsoft.Compute/virtualMachines/htc-westus2-2
    azsim request DELETE Microsoft.Compute/virtualMachines/htc-westus2-10
    wait_until cloud_is_empty
}

@test "a small job does not wait behind a burst" {
    ask_for 'htc-westus2-[1-150],htc-eastus-[1-150],htc-southcentralus-[1-150]'
    wait_until has_sent PUT virtualMachines
    submit --partition=hpc --nodes=2 --wrap=true
    wait_until cloud_is '[.vms[].name | select(startswith("hpc"))] | length == 2'
    requests PUT virtualMachines | jq -e 'map(.path | test("/hpc-")) | rindex(true) < 440'
}

@test "a small job's records go before a large one's" {
    azsim set autoregistration=no
    # While the partition is down the jobs gather, so that one resume gets them both.
    scontrol update partition=htc state=down
    submit --nodelist='htc-westus2-[1-70]' --wrap=true
    submit --nodelist='htc-westus2-[71-72]' --wrap=true
    scontrol update partition=htc state=up
    wait_until has_sent PUT /A/htc-westus2-71 201
    wait_until has_sent PUT /A/htc-westus2-72 201
    # They are among the first minute's.
    requests PUT /A/ | jq -e 'map(.path | test("-7[12]$")) | rindex(true) < 60'
}
