# Helpers for the tests on a real NFS home. The head node's /home is the server's own disk.

load "${BASH_SOURCE[0]%/*}/common"

# shellcheck disable=SC2034
ONE=htc-westus2-1 TWO=htc-westus2-2

# Each process is dear in an emulated machine: poll seldom, and do without a login shell.
# shellcheck disable=SC2034
POLL_SECONDS=1.5
as_user() {
    setpriv --reuid=user1 --regid=user1 --clear-groups --reset-env "$@"
}

# The nodes stay for the whole file, so that their caches are warm.
start_nodes() {
    echo "SuspendExcNodes=$ONE,$TWO" >>/etc/slurm/local.conf
    scontrol reconfigure
    enter_new_directory
    as_user srun --nodelist="$ONE,$TWO" true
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

# submit_to NODES [SBATCH_OPTION...]: the script, on standard input, stops at its first error.
# It may call 'pause NAME', which prints that name and waits for 'resume' without touching home.
submit_to() {
    {
        cat <<'END_OF_PRELUDE'
set -e
mkfifo "$TMPDIR/silent"
nap() { read -rt "$1" <>"$TMPDIR/silent" || true; }
pause() {
    local resumed=
    trap resumed=yes USR1
    echo "$1"
    until [[ $resumed ]]; do nap 0.5; done
}
END_OF_PRELUDE
        cat
    } | submit --nodelist="$1" "${@:2}"
}

paused_at() {
    wait_until grep -qx "$2" "slurm-$1.out"
}

resume() {
    scancel --batch --signal=USR1 "$1"
}

at_home() {
    as_user bash -ec "$1"
}

holds() {
    [[ $(<"$1") == "$2" ]] || { echo "$1 holds: $(<"$1")" >&2 && false; }
}

# Neither our temporary names, nor those that NFS gives to files that are removed while in use.
has_no_litter() {
    ! find . -name '.sregion-*' -o -name '.nfs*' | grep .
}

show_logs() {
    ls -lAR
    squeue --all
    ps axo pid,stat,wchan:30,args | awk '$2 ~ /D/'
    tail -n 20 slurm-*.out /var/log/sandbox/vms/*/{syslog,slurm/slurmd.log}
    dmesg | tail -n 20
}
