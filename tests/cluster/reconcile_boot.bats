# Nodes that never boot or are unhealthy: what they cost, when they close a pool, and how it reopens.

load common
load power

export KEEP_IDLE_NODES=yes

@test "one unhealthy node is replaced, and three close the pool there" {
    azsim set guests=no
    for number in 1 2 3; do
        [[ -z $(closures) ]]
        node=htc-eastus-$number
        ask_for $node
        wait_until logged "node=$node .*VM created"
        scontrol update nodename=$node state=down reason='sregion: unhealthy: no GPU'
        dismiss $node
        wait_until logged "node=$node .*bad node: unhealthy: no GPU"
        wait_until programs_are_done
        as_slurmctld suspend $node
    done
    [[ $(closures) == htc-eastus ]]
    logged 'htc is closed in eastus until .*boot: htc-eastus-3: unhealthy: no GPU'
}

@test "an image that never boots costs three VMs, its nodes return, and the job runs elsewhere" {
    set_slurms_resume_timeout 15s
    azsim fault no-boot --region westus2
    ask_for 'htc-westus2-[1-3]'
    wait_until logged 'htc is closed in westus2 until .*boot: .*ResumeTimeout reached'
    wait_until cloud_is_empty
    reconcile_until no_node_is_drained
    restore_slurm
    job=$(submit --region=westus2,eastus --wrap=true)
    finish "$job"
    (($(count PUT virtualMachines/htc-westus2) == 3))
    azsim clear
    reopen_all
    job=$(submit --nodelist=htc-westus2-1 --wrap=true)
    finish "$job"
}

@test "under a queue, a pool closed for its image tries one node, and opens when that comes up" {
    local closure=/var/lib/sregion/closure-htc-westus2.json
    set_key cluster cool_off 10s
    set_key node health_script /bin/false
    set_key node health_grace 1s
    ask_for 'htc-westus2-[1-3]'
    wait_until logged 'htc is closed in westus2 until .*boot: '
    wait_until cloud_is_empty
    sregion reconcile
    run ! logged 'start it alone' # no job wants it

    forget_requests
    job=$(submit --nodes=4 --region=westus2 --wrap=true)
    reconcile_until logged 'start it alone'
    wait_until jq -e '.value.length == 160 and .value.trial == ""' $closure
    (($(count PUT virtualMachines) == 1))
    [[ $(closures) == htc-westus2 ]]

    cp "$BATS_FILE_TMPDIR/sregion.conf" "$CONF"
    reconcile_until logged 'reopen its pool'
    [[ -z $(closures) ]]
    finish "$job"
}

@test "a job that may not be requeued leaves a VM that has not booted before Slurm would end it" {
    azsim fault no-boot --count 1
    job=$(submit --no-requeue --region=westus2 --wrap=true)
    wait_until logged 'VM created'
    node=$(job_nodes "$job")
    # Only reconcile sees this, so Slurm's own timeout is far off, and so is that of the next VM.
    sed 's/^resume_timeout = .*/resume_timeout = 5s/' "$CONF" >/etc/slurm/hasty.conf
    SREGION_CONF=/etc/slurm/hasty.conf reconcile_until logged 'give it back, since it has not booted'
    finish "$job"
    [[ $(job_nodes "$job") != "$node" ]]
}
