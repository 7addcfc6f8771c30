# Resume and suspend when Azure behaves.

load common
load power

@test "a job's VMs come with tags and addresses, and go when idle, leaving nothing" {
    job=$(submit --nodes=2 --region=westus2 --wrap='srun hostname')
    finish "$job"
    for node in $(job_nodes "$job"); do
        [[ $(vm_field "$node" 'tags | [.sregion_cluster, .sregion_node, .sregion_pool] | join(" ")') == "sandbox $node htc" ]]
        [[ $(vm_field "$node" location) == westus2 ]]
        [[ $(node_field "$node" NodeAddr) == "$(vm_field "$node" ip)" ]]
        grep -x "$node" "slurm-$job.out"
    done
    wait_until cloud_is_empty
    wait_until programs_are_done
    for node in $(job_nodes "$job"); do
        [[ $(node_field "$node" NodeAddr) == "$node" ]]
    done
    nothing_went_wrong
}

@test "the file and syslog name the node, the region and Azure's request" {
    power_up htc-eastus-1
    power_down htc-eastus-1
    for method in PUT DELETE; do
        id=$(requests "$method" virtualMachines/htc-eastus-1 | jq -er '.[0].request_id')
        logged "node=htc-eastus-1 region=eastus request=$id: "
        wait_until grep "node=htc-eastus-1 region=eastus request=$id: " /var/log/syslog
    done
}

@test "all regions' VMs are asked for at once, and followed by listing through empty pages" {
    set_key cluster capacity_wait 0s
    azsim set guests=no boot_delay=8 page_size=5 empty_pages=yes
    nodes='htc-westus2-[1-4],htc-eastus-[1-4],htc-southcentralus-[1-4]'
    ask_for "$nodes"
    wait_until cloud_is '.vms | length == 12 and all(.state == "creating")'
    wait_until programs_are_done
    for node in $(scontrol show hostnames "$nodes"); do
        [[ $(node_field "$node" NodeAddr) == "$(vm_field "$node" ip)" ]]
    done
    (($(count GET 'virtualMachines/|networkInterfaces/|operations/') == 0))
    dismiss "$nodes"
    wait_until programs_are_done
    cloud_is_empty
    nothing_went_wrong
}

@test "resume twice, in turn or at once, makes one VM and leaves it alone" {
    azsim set boot_delay=3
    ask_for htc-westus2-1
    wait_until has_sent PUT virtualMachines
    as_slurmctld resume htc-westus2-1,htc-westus2-1
    wait_until nodes_are_up htc-westus2-1
    as_slurmctld resume htc-westus2-1
    (($(count PUT virtualMachines 201) == 1 && $(count PUT virtualMachines 412) == 2))
    (($(count DELETE .) == 0))
    nodes_are_up htc-westus2-1
}

@test "suspend twice, in turn or at once, deletes once" {
    power_up htc-westus2-1
    dismiss htc-westus2-1
    as_slurmctld suspend htc-westus2-1
    wait_until programs_are_done
    as_slurmctld suspend htc-westus2-1
    cloud_is_empty
    (($(count DELETE virtualMachines) == 1))
    nothing_went_wrong
}

@test "a late suspend leaves a node that is starting or up" {
    azsim set boot_delay=3
    ask_for htc-westus2-1
    wait_until logged 'address 10\.'
    as_slurmctld suspend htc-westus2-1
    wait_until nodes_are_up htc-westus2-1
    as_slurmctld suspend htc-westus2-1
    (($(grep -c 'will not stop' "$LOG") == 2 && $(count DELETE .) == 0))
    [[ $(node_field htc-westus2-1 NodeAddr) == "$(vm_field htc-westus2-1 ip)" ]]
}

@test "a node that is powered down while its VM is being made leaves nothing" {
    azsim set boot_delay=600
    ask_for htc-westus2-1
    wait_until logged 'address 10\.'
    dismiss htc-westus2-1
    wait_until programs_are_done
    cloud_is_empty
    [[ $(node_field htc-westus2-1 NodeAddr) == htc-westus2-1 ]]
}

@test "a node wanted while its old VM is being deleted comes up" {
    power_up htc-westus2-1
    azsim fault slow-delete
    dismiss htc-westus2-1
    wait_until cloud_is '.vms[0].state == "deleting"'
    make_available htc-westus2-1
    ask_for htc-westus2-1
    wait_until logged 'replacing its old VM'
    azsim clear
    wait_until nodes_are_up htc-westus2-1
    wait_until programs_are_done
    cloud_is '[.vms, .nics, .disks | length] == [1, 1, 1]'
    [[ $(node_field htc-westus2-1 NodeAddr) == "$(vm_field htc-westus2-1 ip)" ]]
}

@test "VMs, NICs and records of others stay, even with our nodes' names" {
    azsim plant htc-westus2-1 --region westus2
    azsim plant htc-westus2-2 --region westus2 --tag sregion_cluster=other --tag sregion_node=htc-westus2-2
    put_record htc-westus2-2 10.9.9.9 other
    wait_until cloud_is '.vms | all(.state == "running")'
    before=$(azsim state --compact --no-requests | jq '[.vms, .nics, .disks, .records]')
    ask_for 'htc-westus2-[1-2]'
    wait_until nodes_are '.*POWERING_DOWN.*' 'htc-westus2-[1-2]'
    wait_until programs_are_done
    [[ $(node_reason htc-westus2-2) == "sregion: config: a VM that is not this cluster's"* ]]
    [[ $(azsim state --compact --no-requests | jq '[.vms, .nics, .disks, .records]') == "$before" ]]
    (($(count DELETE .) == 0))
    azsim request DELETE A/htc-westus2-2
    azsim request DELETE Microsoft.Compute/virtualMachines/htc-westus2-1
    azsim request DELETE Microsoft.Compute/virtualMachines/htc-westus2-2
    wait_until cloud_is '.vms == []'
}

@test "root's run by hand, with no state directory, does not lock Slurm's user out" {
    rm -r /var/lib/sregion /var/log/sregion
    "$LIBEXEC/sregion-resume" htc-eastus-2
    [[ -s $LOG && -s /var/lib/sregion/token.json ]]
    [[ -z $(find /var/lib/sregion /var/log/sregion ! -user slurm) ]]
    [[ -z $(find /var/lib/sregion -type f ! -perm 600) ]]
    wait_until nodes_are_up htc-eastus-2
}

@test "with a state directory that it cannot write, a node still comes and goes" {
    mv /var/lib/sregion /var/lib/sregion.away
    mkdir /var/lib/sregion
    power_up htc-eastus-3
    power_down htc-eastus-3
    mv -T /var/lib/sregion.away /var/lib/sregion
    logged 'warning: cannot open "/var/lib/sregion/nodes.lock"'
    cloud_is '.vms == []'
}

@test "an ordinary user is refused, as is a bad command line" {
    run -1 as_user "$LIBEXEC/sregion-resume" htc-eastus-1
    [[ $output == *"only root and Slurm's user"* ]]
    run -1 "$LIBEXEC/sregion-suspend" 'htc-[1-'
    run -0 "$LIBEXEC/sregion-suspend" htc-mars-1 # as from a pool that has left the config
    run -1 "$LIBEXEC/sregion-suspend" odd_name
    logged 'no sregion node has such a name'
    run -1 "$LIBEXEC/sregion-resume" htc-eastus-99
    run -2 "$LIBEXEC/sregion-resume"
    (($(count PUT .) == 0))
}
