# What slurmctld makes of a new node's registrations.

load common
load power

export KEEP_IDLE_NODES=yes
NODES='htc-eastus-[1-4],htc-westus2-[1-4],htc-southcentralus-[1-4]'

@test "new nodes do not seem to have rebooted when they register again" {
    local node
    power_up "$NODES"
    testbed restart
    for node in $(scontrol show hostnames "$NODES"); do
        wait_until slurmd_started_after "$node" 0
    done
    no_node_is_drained
}
