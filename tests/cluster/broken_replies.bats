# Replies that stop half way, through whole starts and stops.

load common
load power

setup_file() {
    set_key 'pool htc' idle_time 1h
    set_key cluster resume_timeout 10m
    testbed configure 3>&-
    cp "$CONF" "$BATS_FILE_TMPDIR/sregion.conf"
    azsim set | jq -r 'to_entries[] | "\(.key)=\(.value)"' >"$BATS_FILE_TMPDIR/settings"
}

@test "half replies are named, and make no second VM" {
    azsim fault half-reply --method PUT --count 1
    azsim fault half-reply --method GET --count 3
    power_up htc-westus2-1
    logged 'the reply was cut short: .*/htc-westus2-1\); trying again'
    (($(count PUT virtualMachines 201) == 1))
    azsim fault half-reply --method GET --count 3
    power_down htc-westus2-1
    cloud_is_empty
}

@test "when no reply is whole, the job moves, and the VM that was made is deleted" {
    azsim fault half-reply --method PUT --region westus2
    azsim fault no-boot --region westus2 # or its node would join by itself
    job=$(submit --no-requeue --region=westus2,eastus --wrap='echo ran')
    wait_until note_is "$job" 'sregion: moved: * (transient: the reply was cut short*'
    finish "$job"
    [[ $(job_field "$job" NodeList) == htc-eastus-* && $(<"slurm-$job.out") == *ran* ]]
    (($(count PUT virtualMachines/htc-westus2 201) == 1))
    wait_until cloud_is 'all(.vms[]; .location == "eastus")'
}

@test "a reply that stalls is given up, and its node serves all the same" {
    azsim fault stall --method PUT --count 1
    job=$(submit --region=westus2 --wrap='echo ran')
    wait_until -t 180 logged 'no answer in time: .*; trying again'
    finish "$job"
    wait_until programs_are_done
    [[ $(<"slurm-$job.out") == *ran* ]]
    (($(count PUT virtualMachines 201) == 1 && $(count DELETE .) == 0))
}
