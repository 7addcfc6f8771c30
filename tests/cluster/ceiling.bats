# The spending ceilings. In the simulator's list, a VM of htc costs about 0.09 an hour.

load common
load jobs
load held
load power

export KEEP_IDLE_NODES=yes

# hold_job SBATCH_OPTION...: it runs until the file "go" appears.
hold_job() {
    submit --exclusive "$@" --workdir-mode=shared --wrap='until [ -e go ]; do sleep 0.2; done'
}

waits_for() {
    job_is "$1" PENDING && note_is "$1" "sregion: waiting: the spending ceiling $2"
}

@test "an hourly ceiling holds a wide job back whole, and lets it start when a VM has gone" {
    set_key cluster hourly_ceiling 0.2
    first=$(hold_job --region=westus2)
    wait_until job_is "$first" RUNNING
    wait_until programs_are_done
    wide=$(submit --nodes=2 --region=eastus --wrap=true)
    [[ $(as_user sregion why "$wide") == *'Now: the spending ceiling holds back new VMs of htc in eastus'* ]]
    as_user sregion status --json | jq --exit-status 'all(.pools[]; .at_ceiling == (.pool == "hpc"))'
    [[ $(as_user sregion regions) == *'ceiling holds back new VMs of hpc in eastus' ]]
    sregion reconcile
    waits_for "$wide" 'of 0.2 USD an hour *'
    as_user touch go
    finish "$first"
    (($(count PUT virtualMachines) == 1))
    dismiss "$(job_nodes "$first")"
    finish "$wide"
    [[ $(job_field "$wide" RestartCnt) == 0 ]]
}

@test "jobs that get nodes before the ceiling is known go back to wait, and none gets half" {
    set_key cluster hourly_ceiling 0.3
    jobs=$(for region in westus2 eastus; do hold_job --hold --no-requeue --nodes=2 --region=$region; done)
    scontrol release "${jobs//$'\n'/,}"
    wait_until logged 'will not start htc-.*,htc-.*: the spending ceiling of 0.3 USD an hour'
    wait_until cloud_is '.vms | length == 2'
    wait_until programs_are_done
    waiting=$(squeue --noheader --states=pending --format=%i)
    waits_for "$waiting" 'of 0.3 USD an hour *'
    [[ $(job_field "$waiting" Requeue) == 0 && $(closures) == ceiling ]]
    (($(count PUT virtualMachines) == 2))
}

@test "many resumes at once share out the headroom once" {
    set_key cluster hourly_ceiling 1
    set_key 'pool htc' price 0.25
    azsim set guests=no
    # With the lock held, Slurm's own resumes and one more for each node all line up behind it.
    nodes='htc-westus2-[1-4],htc-eastus-[1-4],htc-southcentralus-[1-4]'
    exec {lock}>>/var/lib/sregion/ceiling.lock
    python3 -c 'import fcntl, struct, sys
fcntl.fcntl(int(sys.argv[1]), fcntl.F_OFD_SETLK, struct.pack("hhqqi", fcntl.F_WRLCK, 0, 0, 1, 0))' "$lock"
    for node in $(scontrol show hostnames "$nodes"); do
        (exec {lock}>&- && ask_for "$node" && as_slurmctld resume "$node") &
    done
    wait_until nodes_are '.*POWERING_UP.*' "$nodes"
    exec {lock}>&-
    wait_until programs_are_done
    cloud_is '.vms | length == 4'
    [[ $(requests PUT virtualMachines | jq 'unique_by(.path) | length') == 4 ]]
}

@test "past the month's ceiling running work goes on, warm nodes go, and the rest waits until it is raised" {
    set_key 'pool htc' min_nodes 1
    testbed configure 3>&-
    running=$(hold_job --region=westus2)
    wait_until job_is "$running" RUNNING
    wait_until programs_are_done # only then does the ledger have the VM
    set_key cluster monthly_ceiling 0.000001
    set_key 'pool hpc' min_nodes 1
    sregion reconcile
    next=$(submit --region=westus2 --wrap=true)
    sregion reconcile
    job_is "$running" RUNNING
    as_user touch go
    finish "$running"
    sregion reconcile
    waits_for "$next" 'of 0.000001 USD a month has been reached'
    [[ $(job_field "$next" Reason) == *@(ReqNodeNotAvail|Reserv|reserv)* ]]
    wait_until cloud_is_empty
    wait_until programs_are_done # a suspend goes by the config that it began with
    (($(count PUT virtualMachines) == 1))
    cp "$BATS_FILE_TMPDIR/sregion.conf" "$CONF"
    testbed configure 3>&-
    sregion reconcile
    finish "$next"
    [[ -z $(closures) ]]
}

@test "a missing price stops jobs only under a ceiling, and they say so" {
    rm /var/lib/sregion/prices.json
    set_key azure prices_endpoint none
    set_key cluster monthly_ceiling 1000
    sregion reconcile
    job=$(submit --region=eastus --wrap=true)
    sregion reconcile
    waits_for "$job" 'needs prices, and no price is known for Standard_F2s_v2 in eastus *; set price in \[pool htc\]'
    sed -i /^monthly_ceiling/d "$CONF"
    sregion reconcile
    finish "$job"
}

@test "past the month's ceiling, output that home refuses is still held and delivered" {
    set_key node deliver_retry 1s
    job=$(remote --workdir-mode=overlay <<<'echo saved >result; pause')
    wait_until is_paused "$job"
    wait_until programs_are_done
    set_key cluster monthly_ceiling 0.000001
    sregion reconcile
    chown root .
    proceed "$job"
    finish "$job" FAILED
    wait_until is_held "$job"
    run -0 sregion reconcile
    [[ $output != *'power it down'* ]]
    wait_until prints RUNNING squeue -h -p sregion-held -n "held-$job" -o %T
    chown user1 .
    wait_until is_not_held "$job"
    has result saved
}
