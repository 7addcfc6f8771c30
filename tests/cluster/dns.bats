# A live node's name resolves to its address, and a dead node's does not.

load common
load power

export KEEP_IDLE_NODES=yes
ZONE=private.example.net
NODES=(htc-southcentralus-1 htc-westus2-1 htc-eastus-1)

check_the_rule() {
    local list node peer
    list=$(IFS=, && echo "${NODES[*]}")
    power_up "$list"
    for peer in "${NODES[@]}"; do
        for node in "${NODES[@]}"; do
            [[ $node == "$peer" || $(address_of "$peer" "$node") == "$(vm_field "$peer" ip)" ]]
        done
    done
    power_down "$list"
    for node in "${NODES[@]}"; do
        [[ -z $(address_of "$node.$ZONE") ]]
    done
    cloud_is_empty
    nothing_went_wrong
}

@test "with autoregistration, nodes resolve each other's short names and no record is written" {
    check_the_rule
    (($(count PUT /A/) == 0 && $(count DELETE /A/) == 0))
}

@test "without autoregistration, each record is written and deleted once" {
    azsim set autoregistration=no
    check_the_rule
    (($(count PUT /A/) == 3 && $(count DELETE /A/) == 3))
}

@test "a record's write and delete wait for a zone that is busy" {
    azsim set autoregistration=no
    azsim fault zone-busy --method PUT --count 1
    azsim fault zone-busy --method DELETE --count 1
    power_up htc-westus2-1
    power_down htc-westus2-1
    (($(count PUT /A/ 409) == 1 && $(count DELETE /A/ 409) == 1))
    cloud_is_empty
    nothing_went_wrong
}

@test "each region's own link decides" {
    azsim set autoregistration=southcentralus,eastus
    check_the_rule
    (($(count PUT /A/) == 1 && $(count PUT /A/htc-westus2-1) == 1))
}

@test "a record that autoregistration is late with is waited for, and one that it misses is written" {
    azsim set autoregistration_delay=4
    power_up htc-westus2-1
    (($(count PUT /A/) == 0))
    azsim set autoregistration_delay=600
    power_up htc-westus2-2
    [[ $(address_of "htc-westus2-2.$ZONE") == "$(vm_field htc-westus2-2 ip)" ]]
    power_down 'htc-westus2-[1-2]'
    cloud_is_empty
}

@test "a stale record of ours is put right, with and without autoregistration" {
    for registration in yes no; do
        azsim set autoregistration=$registration
        put_record htc-westus2-1 10.9.9.9 sandbox
        power_up htc-westus2-1
        [[ $(address_of "htc-westus2-1.$ZONE") == "$(vm_field htc-westus2-1 ip)" ]]
        power_down htc-westus2-1
        cloud_is_empty
    done
}

@test "someone else's record is reported and kept, and delays a job only by dns_wait" {
    set_key cluster dns_wait 2s
    put_record htc-westus2-1 10.9.9.9
    job=$(submit --nodelist='htc-westus2-[1-2]' --wrap='srun true')
    finish "$job"
    logged "node=htc-westus2-1 .*a record of this name that is not this cluster's"
    logged "job=$job: htc-westus2-1 does not resolve"
    power_down 'htc-westus2-[1-2]'
    cloud_is '.records | map(.ip) == ["10.9.9.9"]'
    azsim request DELETE A/htc-westus2-1
}

@test "a multi-node job's records go first, and it starts only when they resolve" {
    azsim set autoregistration=no dns_writes=2 dns_period=4 dns_retry_after=4
    # While the partition is down the jobs gather, so that one resume gets them all.
    scontrol update partition=htc state=down
    narrow=$(submit --array=1-2 --exclusive --region=eastus --wrap=true)
    wide=$(submit --nodelist='htc-westus2-[1-3]' --wrap="getent hosts $(echo htc-westus2-{1..3}.$ZONE)")
    scontrol update partition=htc state=up
    finish "$wide"
    wait_until job_is_gone "$narrow"
    wait_until programs_are_done
    has_sent PUT /A/ 429
    requests PUT /A/ 201 | jq -e 'map(.path | test("westus2")) == [true, true, true, false, false]'
}

@test "a one-node job does not wait for its record" {
    azsim set autoregistration=no dns_writes=1 dns_period=3600 dns_retry_after=1
    job=$(submit --array=1-2 --exclusive --region=eastus --wrap=true)
    wait_until job_is_gone "$job"
    job_is "${job}_1" COMPLETED
    job_is "${job}_2" COMPLETED
    wait_until has_sent PUT /A/ 429
    (($(count PUT /A/ 201) < 2))
    azsim set dns_writes=60
}
