# Limits that Azure does not document, each the other way than in the rest of the tests.

load common
load power

NODES='htc-westus2-[1-3]'

# Every node gets a VM, an address and a name, no pool closes, and nothing stays behind.
come_and_go() {
    azsim set guests=no
    ask_for "$NODES"
    wait_until cloud_is '.records | length == 3'
    wait_until programs_are_done
    for node in $(scontrol show hostnames "$NODES"); do
        [[ $(address_of "$node") == "$(vm_field "$node" ip)" ]]
    done
    run -0 sregion reconcile
    [[ $output != *'write its record'* && $output != *address* && -z $(closures) ]]
    power_down "$NODES"
    cloud_is_empty
}

@test "the zone's limit may be a fixed window or a bucket" {
    for window in fixed bucket; do
        forget_requests
        azsim set autoregistration=no dns_window=$window dns_writes=1 dns_period=3 dns_retry_after=3
        come_and_go
        has_sent PUT /A/ 429
    done
}

@test "autoregistration may be rate-limited" {
    azsim set autoregistration_rate=1
    come_and_go
    has_sent PUT /A/ 201
}

@test "Resource Manager's buckets may be small" {
    azsim set arm_writes=1 arm_writes_refill=0.5 arm_reads=5 arm_reads_refill=3
    come_and_go
    (($(count PUT virtualMachines 201) == 3))
}

@test "inline NICs may use Network's budget, whose 429 closes no pool" {
    set_key cluster resume_timeout 15m # the default, which has room for Network's five minutes
    azsim set nic_uses_network_budget=yes network_writes=1 guests=no
    ask_for 'htc-eastus-[1-2]'
    wait_until has_sent PUT virtualMachines 429
    wait_until logged 'VM created'
    [[ -z $(closures) ]]
    power_down 'htc-eastus-[1-2]'
    cloud_is_empty
}
