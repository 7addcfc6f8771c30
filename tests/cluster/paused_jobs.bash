# Helpers for jobs that run on a named node and pause without touching home, which may be down.

load "${BASH_SOURCE[0]%/*}/common"

# shellcheck disable=SC2034
ONE=htc-westus2-1 TWO=htc-westus2-2

# These jobs need no login shell, which takes long to start in a guest kernel.
as_user() {
    setpriv --reuid=user1 --regid=user1 --clear-groups --reset-env "$@"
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

show_logs() {
    ls -lAR
    squeue --all
    ps axo pid,stat,wchan:30,args | awk '$2 ~ /D/'
    tail -n 20 slurm-*.out /var/log/sandbox/vms/*/{syslog,slurm/slurmd.log}
    dmesg | tail -n 20
}
