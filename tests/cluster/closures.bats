# A pool that is closed in a region: what its jobs and nodes do meanwhile, and how it reopens.

load common
load power
load failover

export KEEP_IDLE_NODES=yes

@test "with nowhere to go a job waits and says why, cool-offs grow, and the pool reopens" {
    set_key cluster cool_off 3s
    azsim fault capacity --region westus2
    job=$(submit --region=westus2 --wrap=true)
    wait_until note_is "$job" 'sregion: waiting: htc is closed in westus2 until * (capacity: AllocationFailed: *'
    wait_until logged 'VM deleted'
    has_grown() { jq -e '.value.length >= 12' /var/lib/sregion/closure-htc-westus2.json; }
    wait_until has_grown
    azsim clear
    finish "$job"
    ran_in "$job" westus2
    requests PUT virtualMachines | jq -e 'all(.path | test("westus2")) and .[1].time - .[0].time >= 5'
    wait_until cool_off_is htc-westus2 capacity 0
}

@test "a closed pool's running node takes work, is closed when it stops, and other pools are open" {
    power_up htc-westus2-1
    azsim fault capacity --node htc-westus2-2
    ask_for htc-westus2-2
    wait_until logged 'htc is closed in westus2'
    job=$(submit --region=westus2 --wrap=true)
    other=$(submit --partition=hpc --region=westus2 --wrap=true)
    finish "$job"
    finish "$other"
    [[ $(job_nodes "$job") == htc-westus2-1 ]]
    dismiss htc-westus2-1
    wait_until nodes_are '.*RESERVED.*' htc-westus2-1
}

@test "a wrong setting is reported as that and tried once, and an admin can reopen the pool" {
    set_key 'region westus2' subnet net-rg/vnet-wus2/typo
    job=$(submit --region=westus2 --wrap=true)
    wait_until note_is "$job" "* (config: InvalidResourceReference: *check the region's subnet)"
    cool_off_is htc-westus2 config 960
    (($(count PUT virtualMachines) == 1))
    cp "$BATS_FILE_TMPDIR/sregion.conf" "$CONF"
    scontrol delete reservation=sregion-htc-westus2
    finish "$job"
}

@test "a closure that an admin deletes while its jobs are being moved does not come back" {
    azsim fault quota --region westus2 --count 1
    job=$(submit --region=westus2 --wrap=true)
    POLL_SECONDS=0 wait_until scontrol delete reservation=sregion-htc-westus2
    finish "$job"
    ran_in "$job" westus2
    [[ -z $(closures) ]]
}

@test "a full subnet closes the pool, whether Azure says so at once or later" {
    for when in sync async; do
        azsim set subnet_size=0 subnet_full=$when
        job=$(submit --region=westus2 --wrap=true)
        wait_until note_is "$job" '*closed in westus2 until * (quota: SubnetIsFull: *'
        scancel "$job"
        wait_until programs_are_done
        reopen_all
    done
    cloud_is_empty
}

@test "an admin's drain outlasts the closing and the reopening of its pool" {
    scontrol update nodename=htc-westus2-4 state=drain reason='bad rack'
    set_key cluster cool_off 1s
    azsim fault quota --count 1
    job=$(submit --region=westus2 --wrap=true)
    finish "$job"
    logged 'htc is closed in westus2'
    nodes_are '.*DRAIN.*' htc-westus2-4
    [[ $(node_reason htc-westus2-4) == 'bad rack'* ]]
    scontrol update nodename=htc-westus2-4 state=resume
}
