# sregion reconcile and Slurm: lost nodes, half-done failovers and warm nodes.

load common
load power

export KEEP_IDLE_NODES=yes

@test "nodes whose VMs vanished, stopped or were deallocated are freed, and their job requeued" {
    job=$(submit --nodelist=htc-westus2-1 --wrap='sleep 600')
    power_up 'htc-westus2-[2-4]'
    wait_until job_is "$job" RUNNING
    wait_until programs_are_done
    azsim request DELETE Microsoft.Compute/virtualMachines/htc-westus2-1
    azsim stop htc-westus2-2
    azsim stop htc-westus2-3 --deallocate
    azsim stop htc-westus2-4
    scontrol update nodename=htc-westus2-4 state=drain reason='under study'
    wait_until cloud_is 'all(.vms[]; .name != "htc-westus2-1")'
    sregion reconcile
    wait_until job_is "$job" PENDING
    wait_until cloud_is '[.vms[].name] == ["htc-westus2-4"]'
    wait_until nodes_are 'IDLE\+CLOUD\+POWERED_DOWN' 'htc-westus2-[2-3]'
    [[ $(node_reason htc-westus2-4) == 'under study'* && -z $(closures) ]]
}

@test "a completing job does not keep a stopped VM's other jobs running" {
    ending=$(submit --nodelist=htc-westus2-1 --workdir-mode=shared --wrap='sleep 600')
    job=$(submit --nodelist=htc-westus2-1 --workdir-mode=shared --wrap='sleep 600')
    wait_until job_is "$ending" RUNNING
    wait_until job_is "$job" RUNNING
    wait_until programs_are_done
    azsim stop htc-westus2-1
    scancel "$ending"
    job_is "$ending" COMPLETING
    sregion reconcile
    job_is_gone "$ending"
    job_is "$job" PENDING
    sregion reconcile
    wait_until cloud_is_empty
}

@test "a stopped VM is not kept for a job that writes through, as one of several nodes does" {
    job=$(submit --no-requeue --nodes=2 --nodelist='htc-westus2-[1-2]' \
        --wrap='srun sh -c "touch up-\$SLURM_NODEID; sleep 600"')
    wait_until test -e up-0 -a -e up-1
    wait_until programs_are_done
    azsim stop htc-westus2-2
    reconcile_until cloud_is 'all(.vms[]; .name != "htc-westus2-2")'
    finish "$job" NODE_FAIL
}

@test "nodes that we set down return, and an admin's down or drain stays" {
    scontrol update nodename=htc-eastus-1 state=down reason='sregion: capacity: from a killed resume'
    scontrol update nodename=htc-eastus-2 state=down reason='ResumeTimeout reached'
    scontrol update nodename=htc-eastus-3 state=down reason='mine'
    scontrol update nodename=htc-eastus-4 state=drain reason='mine too'
    sregion reconcile
    [[ $(sinfo --noheader --Node --states=down,drain --format=%N | sort -u | xargs) == 'htc-eastus-3 htc-eastus-4' ]]
    job=$(submit --nodelist='htc-eastus-[1-2]' --wrap=true)
    finish "$job"
    make_available 'htc-eastus-[3-4]'
}

@test "a failover that was killed half way is finished" {
    azsim fault no-boot --region westus2
    job=$(submit --no-requeue --region=westus2,eastus --wrap=true)
    wait_until logged 'VM created'
    wait_until programs_are_done
    node=$(job_nodes "$job")
    scontrol update job="$job" requeue=1 admincomment='sregion: moving despite --no-requeue: no room'
    scontrol update nodename="$node" state=down reason='sregion: capacity: no room'
    azsim clear
    sregion reconcile
    finish "$job"
    [[ $(job_field "$job" Requeue) == 0 ]]
    wait_until cloud_is "all(.vms[]; .name != \"$node\")"
}

@test "a job that comes while its regions are closed is told why, until they reopen" {
    azsim fault quota --count 1
    ask_for htc-eastus-1
    wait_until nodes_are '.*RESERVED.*' htc-eastus-2
    job=$(submit --region=eastus --hold --wrap=true)
    free=$(submit --region=eastus,westus2 --hold --wrap=true)
    sregion reconcile
    note_is "$job" 'sregion: waiting: htc is closed in eastus until * (quota: *'
    run -1 note_is "$free" '*sregion*'
    rm -r /var/lib/sregion
    sregion reconcile
    note_is "$job" 'sregion: waiting: htc is closed in eastus until *[0-9]'
    reopen_all
    sregion reconcile
    run -1 note_is "$job" '*sregion*'
}

@test "notes leave alone what an admin wrote, and a hold whose directory is named like one" {
    busy=$(submit --nodelist=htc-westus2-4 --wrap='sleep inf')
    wait_until job_is "$busy" RUNNING
    azsim fault quota --count 1
    ask_for htc-eastus-1
    wait_until nodes_are '.*RESERVED.*' htc-eastus-2
    job=$(submit --region=eastus --hold --wrap=true)
    scontrol update job="$job" admincomment="sregion: ask Bob; $(job_field "$job" admin_comment)"
    record='{"format":1,"job":99,"uid":0,"node":"htc-westus2-4","run":"99",'
    record+='"directory":"/home/sregion: waiting: x","stand_in":true,"until":4000000000}'
    kept=$(sbatch --parsable --hold --partition=sregion-held --output=/dev/null --wrap=true)
    scontrol update job="$kept" admincomment="see ticket 4: $record"
    sregion reconcile
    note_is "$job" 'sregion: ask Bob; sregion:regions=eastus sregion: waiting: htc is closed in eastus *'
    scontrol update job="$job" admincomment="$(job_field "$job" admin_comment) ticket 5"
    reopen_all
    sregion reconcile
    note_is "$job" 'sregion: ask Bob; sregion:regions=eastus ticket 5'
    sregion held --json | jq --exit-status '[.held[].directory] == ["/home/sregion: waiting: x"]'
    scancel "$kept" "$busy"
}

@test "min_nodes are started in the best open region, outlast idle_time, and are replaced" {
    set_key 'pool htc' min_nodes 2
    set_key 'pool htc' idle_time 5s
    testbed configure 3>&-
    run -0 sregion reconcile --dry-run
    [[ ${#lines[@]} == 2 && ${lines[0]} == 'htc-southcentralus-1: would start it, for min_nodes' ]]
    azsim fault quota --region southcentralus
    reconcile_until nodes_are_up 'htc-westus2-[1-2]'
    ask_for htc-eastus-1,hpc-eastus-1
    wait_until logged 'node=hpc-eastus-1 .*VM deleted'
    cloud_is '.vms | map(select(.name | startswith("htc"))) | length == 2'
    dismiss "$(azsim state --compact --no-requests | jq -r '.vms[0].name')"
    reconcile_until cloud_is '(.vms | map(select(.state == "running")) | length) == 2'
    reconcile_until has_two_up
    set_key 'pool htc' min_nodes 13
    run -1 sregion slurm-conf
    [[ $output == *'min_nodes is more than the pool has'* ]]
    restore_slurm
}

has_two_up() {
    (($(node_field "$(nodes_in CLOUD)" State | grep -cx 'IDLE+CLOUD') == 2))
}
