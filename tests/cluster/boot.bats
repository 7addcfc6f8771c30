# sandbox: --conf tests/cluster/power_config.conf
# A node's boot, from the custom data that resume sends. The munge key comes from Key Vault.

load common
load jobs

was_told_of_reboot() {
    as_user sregion why "$1" --json |
        jq --exit-status 'any(.events[]; .kind == "held" and .text == "the node rebooted")'
}

@test "a VM with no slurm.conf, munge key or home becomes a node" {
    local job node
    job=$(remote <<<pause)
    wait_until is_paused "$job"
    node=$(job_nodes "$job")
    on_node "$job" test ! -e /etc/slurm/slurm.conf
    on_node "$job" test -s /run/slurm/conf/slurm.conf
    on_node "$job" mountpoint /home
    on_node "$job" grep '^search private.example.net .*internal.cloudapp.net' /etc/resolv.conf
    [[ $(on_node "$job" stat -c '%U %a' /etc/munge/munge.key) == 'munge 400' ]]
    [[ $(on_node "$job" md5sum /etc/munge/munge.key) == "$(md5sum /etc/munge/munge.key)" ]]
    cloud_is 'any(.requests[]; .service == "vault" and .status == 200)'
    run ! grep -rF -- "$(base64 -w0 /etc/munge/munge.key | head -c 40)" /var/log
    grep -q "booting $node in westus2" "/var/log/sandbox/vms/$node/syslog"
}

@test "a node that reboots comes back, and sends home what its job had written" {
    local job node
    job=$(remote --workdir-mode=overlay <<<'echo precious >result; pause')
    wait_until is_paused "$job"
    [[ ! -e result ]]
    node=$(job_nodes "$job")
    begin_reboot "$node"
    wait_until has result precious
    wait_until was_told_of_reboot "$job"
    # A reboot this quick looks to Slurm like a job that has yet to start.
    scancel "$job"
    wait_until job_is_gone "$job"
    wait_until is_cleaned_up "$job"
    [[ $(azsim exec "$node" grep -o private.example.net /etc/resolv.conf | wc -l) == 1 ]]
    wait_for_rejoin "$node"
    [[ $(as_user srun --nodelist="$node" hostname) == "$node" ]]
}

@test "settings that are not a node's are refused, and change nothing" {
    local job program
    job=$(remote <<<pause)
    wait_until is_paused "$job"
    program=$(sed -n 's/^ResumeProgram=\(.*\)-resume/\1-node/p' /etc/slurm/sregion-slurm.conf)
    run ! on_node "$job" sh -c "echo '[cluster]' | $program boot"
    [[ $output == *'custom data:1: [cluster]: name is missing'* ]]
    on_node "$job" grep -qx '\[self\]' /etc/sregion/node.conf
}

@test "a VM joins after Key Vault and slurmctld were away while it booted" {
    local node=a-westus2-2
    local log=/var/log/sandbox/vms/$node/sregion-node.log
    sed -i 's,^\(munge_key = .*/secrets/\).*,\1late,' /etc/slurm/sregion.conf
    scontrol update nodename=$node state=power_up
    wait_until grep 'will try again: cannot read the secret' $log
    wait_until grep "node=$node .*VM created" /var/log/sregion/sregion.log
    testbed stop
    base64 -w0 /etc/munge/munge.key | azsim secret late
    wait_until grep 'will try again: cannot ask slurmctld' $log
    testbed restart 3>&-
    wait_until slurmd_started_after $node 0
}
