# A region refuses: the pool closes there, jobs move or wait, and it reopens.

load common
load power

export KEEP_IDLE_NODES=yes

ran_in() {
    [[ $(job_field "$1" NodeList) == htc-$2-* ]]
}

cool_off_is() {
    jq -e ".value | .class == \"$2\" and .length == $3" "/var/lib/sregion/closure-$1.json"
}

@test "a job passes two regions that refuse, at one attempt each and without Slurm's delay" {
    azsim fault capacity --region southcentralus
    azsim fault quota --region westus2
    job=$(submit --no-requeue --comment=mine --tmp=10M --wrap='echo ran')
    finish "$job"
    ran_in "$job" eastus
    [[ $(<"slurm-$job.out") == *ran* ]]
    (($(count PUT virtualMachines) == 3))
    [[ $(job_field "$job" Requeue) == 0 && $(job_field "$job" Comment) == mine ]]
    note_is "$job" '*=10 sregion: moved: htc-westus2-? could not start (quota: *'
    [[ $(closures | sort | xargs) == 'htc-southcentralus htc-westus2' ]]
    cool_off_is htc-southcentralus capacity 240
    cool_off_is htc-westus2 quota 480
    wait_until cloud_is '[.vms, .nics, .disks | length] == [1, 1, 1]'
    no_node_is_drained
}

@test "a refusal in the reply costs one request for many jobs, and later jobs go straight on" {
    azsim fault quota --region westus2
    array=$(submit --array=1-3 --exclusive --region=westus2,eastus --hold --wrap=true)
    scontrol release "$array"
    wait_until job_is_gone "$array"
    [[ $(job_field "$array" State | sort -u) == COMPLETED ]]
    job=$(submit --nodes=4 --region=westus2,eastus --wrap=true)
    finish "$job"
    ran_in "$job" eastus
    (($(count PUT virtualMachines/htc-westus2) == 1))
}

@test "a lack of capacity, which shows later, costs one request for all programs' nodes" {
    set_key cluster capacity_wait 2m
    azsim set nic_delay=8
    azsim fault capacity --region westus2
    first=$(submit --exclusive --region=westus2,eastus --wrap=true)
    wait_until has_sent PUT virtualMachines/htc-westus2
    second=$(submit --nodes=3 --region=westus2,eastus --wrap=true)
    wait_until logged 'htc is closed in westus2'
    azsim set nic_delay=0.3
    finish "$first"
    finish "$second"
    ran_in "$first" eastus
    ran_in "$second" eastus
    (($(count PUT virtualMachines/htc-westus2) == 1))
}

@test "nodes do not wait for the first one's VM for longer than capacity_wait" {
    set_key cluster capacity_wait 1s
    azsim set provision_delay=600
    ask_for 'htc-westus2-[1-2]'
    wait_until cloud_is '.vms | length == 2'
    ask_for htc-westus2-3
    wait_until cloud_is '.vms | length == 3'
}

@test "just after another region has refused, nodes do not wait for the first one's VM" {
    set_key cluster capacity_wait 5m
    set_key cluster resume_timeout 1h
    azsim set provision_delay=600
    azsim fault no-boot
    azsim fault quota --region westus2
    ask_for htc-westus2-1
    wait_until logged 'given back to Slurm'
    ask_for 'htc-eastus-[1-3]'
    wait_until cloud_is '.vms | length == 3'
}

@test "a refused node has no name for slurmctld to look up before it is suspended" {
    # Suspend would soon reset the address.
    sed -i 's|^SuspendProgram=.*|SuspendProgram=/bin/true|' /etc/slurm/sregion-slurm.conf
    testbed restart 3>&-
    azsim fault quota
    ask_for htc-westus2-1
    wait_until logged 'given back to Slurm'
    local address
    address=$(node_field htc-westus2-1 NodeAddr)
    testbed configure 3>&-
    [[ $address == 255.255.255.255 ]]
}

@test "a wide job gives back the nodes that it got, and gets all of them in the next region" {
    azsim fault capacity --node htc-westus2-2
    job=$(submit --nodes=4 --region=westus2,eastus --wrap='srun hostname')
    finish "$job"
    (($(grep -c '^htc-eastus-' "slurm-$job.out") == 4))
    wait_until cloud_is '.vms + .nics + .disks | all(.location == "eastus")'
}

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

@test "srun and salloc end with the reason, and the next try goes to the next region" {
    azsim fault capacity
    run ! as_user srun --region=westus2,eastus true
    [[ $output == *'sregion: htc-westus2-'?' could not start (capacity: AllocationFailed'* ]]
    run ! as_user salloc --region=southcentralus true
    [[ $output == *'sregion: htc-southcentralus-'?' could not start (capacity: AllocationFailed'* ]]
    azsim clear
    run -0 as_user srun --region=westus2,eastus hostname
    [[ $output == *htc-eastus-* ]]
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
