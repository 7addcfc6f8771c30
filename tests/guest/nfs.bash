# Helpers for the tests on a real NFS home. The head node's /home is the server's own disk.

load ../cluster/paused_jobs
load guest

# start_nodes NODELIST: they stay for the whole file, so that their caches are warm.
start_nodes() {
    echo "SuspendExcNodes=$1" >>/etc/slurm/local.conf
    scontrol reconfigure
    enter_new_directory
    as_user srun --nodelist="$1" true
}

home_setting() {
    sed -n "s/^home_$1 = //p" /etc/slurm/sregion.conf
}

# cache_for_ever NODE: so that no test passes by being slow.
# The nodes share a kernel, which would give one granted NFS 3 lock to all that wait at the same
# server address. So this node gets an address of its own.
cache_for_ever() {
    local address=10.0.0.250 source
    source=$(home_setting source)
    ip address add $address/32 dev lo
    azsim exec "$1" sh -c "umount /home &&
        mount -o $(home_setting options),actimeo=3600,nosharecache $address:${source#*:} /home"
}

# Neither our temporary names, nor those that NFS gives to files that are removed while in use.
has_no_litter() {
    ! find . -name '.sregion-*' -o -name '.nfs*' | grep .
}

# jq is slow to start, and most looks find no job at all.
is_held() {
    local held
    held=$(sregion held --json) && [[ $held == *'"job"'* ]] &&
        jq --exit-status "any(.held[]; .job == $1)" <<<"$held"
}
