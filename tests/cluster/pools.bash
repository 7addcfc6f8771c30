# Helpers for the tests of pools.conf. Load jobs.bash and then power.bash, whose tear-down they need.

node_log() {
    echo "/var/log/sandbox/vms/$1/sregion-node.log"
}

# reason_starts NODE TEXT
reason_starts() {
    [[ $(node_reason "$1") == "$2"* ]]
}

has_no_vm() {
    cloud_is "all(.vms[]; .name != \"$1\")"
}

# start_job SBATCH_OPTION... <<SCRIPT: as `remote`, and returns once the script has paused.
start_job() {
    local job
    job=$(remote "$@")
    wait_until is_paused "$job" && wait_until programs_are_done && echo "$job"
}
