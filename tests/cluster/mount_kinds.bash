# Helpers for the tests of the kinds of mount.

load "${BASH_SOURCE[0]%/*}/paused_jobs"

SERVER=10.0.0.5

# define NAME TYPE SOURCE [LINE...]: before the node boots.
define() {
    printf '%s\n' "[mount $1]" "type = $2" "source = $3" "${@:4}" >>/etc/slurm/sregion.conf
}

start_node() {
    scontrol reconfigure
    enter_new_directory
    as_user srun true
}

# give_secret PATH: from standard input, to the node.
give_secret() {
    azsim exec "$ONE" install -m 600 /dev/stdin "$1"
}

plug_server_in() {
    ip route flush "$SERVER/32"
    ip address replace "$SERVER/32" dev eth0
}

# Its packets vanish, as behind a firewall.
unplug_server() {
    ip address delete "$SERVER/32" dev eth0
    ip route add blackhole "$SERVER/32"
}

# fails_with MOUNTS CAUSE [WORDS]: the job does not run, and is told the cause. The helper's words
# are in the history.
fails_with() {
    local job
    job=$(submit_to "$ONE" --mount="$1" <<<'touch ran')
    finish "$job" FAILED
    [[ ! -e ran ]]
    grep -F -- "$2" "slurm-$job.out"
    sregion events --json --job "$job" | jq --raw-output '.events[].text' | grep -F -- "${3:-$2}"
    no_node_is_drained
}

# In no namespace of the node's.
nothing_is_mounted() {
    ! azsim exec "$ONE" sh -c 'cat /proc/[0-9]*/mounts 2>/dev/null' | grep -E "$1"
}

# node_has TEXT: as root sees it.
node_has() {
    azsim exec "$ONE" grep -rlF -- "$1" /run/sregion-node/mounts /var/lib/sregion /mnt
}
