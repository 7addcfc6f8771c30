# A region refuses: jobs move to the next one, at few requests.

load common
load power
load failover

export KEEP_IDLE_NODES=yes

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
