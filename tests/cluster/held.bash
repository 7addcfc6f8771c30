# Helpers for the tests of held output. Load jobs first.

# Slurm soon sets a silent node down and suspends it, and a node soon holds what it cannot deliver.
give_up_on_nodes_soon() {
    set_key node deliver_retry 1s
    set_key 'pool htc' idle_time 5s
    echo SlurmdTimeout=10 >>/etc/slurm/local.conf
    testbed configure 3>&-
}

is_held() {
    sregion held --json | jq --exit-status "[.held[] | select(.job == $1)] | length == 1"
}

is_not_held() {
    sregion held --json | jq --exit-status "all(.held[]; .job != $1)"
}

# held_state_is JOB STATE
held_state_is() {
    sregion held --json | jq --exit-status "[.held[] | select(.job == $1).state] == [\"$2\"]"
}

# Slurm has the node's mark, which says that its VM may have output that is not at home.
is_marked() {
    scontrol show node "$1" | grep sregion_unsent
}

is_unmarked() {
    ! is_marked "$1"
}

# cut_off add|del NODE: cuts the node off from the head node, or ends that.
cut_off() {
    azsim exec "$2" ip route "$1" blackhole 10.0.0.4/32
}

is_powered_off() {
    has_no_vm "$1" && no_node_is_drained
}

has_vm() {
    cloud_is "any(.vms[]; .name == \"$1\" and .state != \"deleting\")"
}

has_no_vm() {
    cloud_is "all(.vms[]; .name != \"$1\")"
}

# Prints the id of a job that has written "saved" to "result" and then found home down.
job_without_home() {
    local job
    job=$(remote "$@" <<<'echo saved >result; pause; echo last words')
    wait_until is_paused "$job"
    azsim fault home-down >&2
    proceed "$job"
    echo "$job"
}

# Prints the id of a job whose output home refuses, also after a reboot, until `chown user1 .`.
refused_job() {
    local job
    job=$(remote "$@" <<<'echo saved >result; pause')
    wait_until is_paused "$job"
    chown root .
    proceed "$job"
    finish "$job" FAILED
    wait_until prints RUNNING squeue -h -p sregion-held -n "held-$job" -o %T
    wait_until on_node "$job" pgrep --full "hold job=$job "
    echo "$job"
}
