# Helpers for the cluster tests, which run as root on a sandbox's head node.

bats_require_minimum_version 1.5.0

# nap SECONDS: sleep, without starting a program.
nap() {
    local silent=$BATS_RUN_TMPDIR/silent
    [[ -p $silent ]] || mkfifo "$silent" 2>/dev/null || true
    read -r -t "$1" _ <>"$silent" || true
}

# wait_until [-t SECONDS] COMMAND...: the limit only keeps a broken test from hanging.
# It tries every POLL_SECONDS. By default that is 0.2, and 0.5 once it has waited for a while.
wait_until() {
    local limit=90
    if [[ $1 == -t ]]; then
        limit=$2
        shift 2
    fi
    # bats would trace each line of each try, which costs more than most tries do.
    local - wait_began=$SECONDS
    set +T
    until "$@" >/dev/null 2>&1; do
        if ((SECONDS > wait_began + limit)); then
            echo "still not true after $limit s: $*" >&2
            "$@" >&2
            return
        fi
        nap "${POLL_SECONDS:-0.$((SECONDS > wait_began + 3 ? 5 : 2))}"
    done
}

slurmd_start_time() {
    SLURM_TIME_FORMAT=%s scontrol show node "$1" | sed -n 's/.*SlurmdStartTime=//p'
}

slurmd_started_after() {
    local start
    start=$(slurmd_start_time "$1")
    [[ $start =~ ^[0-9]+$ ]] && ((start > $2))
}

wait_for_next_second() {
    wait_until eval "((EPOCHSECONDS > $EPOCHSECONDS))"
}

# Slurm ends a job that gets the node before its new slurmd has registered.
reboot_and_rejoin() {
    local before=$EPOCHSECONDS
    wait_for_next_second
    azsim reboot "$1"
    wait_until slurmd_started_after "$1" "$before"
}

# as_user [-u USER] COMMAND...: runs it in a login environment, in the current directory.
as_user() {
    local user=user1
    if [[ $1 == -u ]]; then
        user=$2
        shift 2
    fi
    runuser -l "$user" -c "cd ${PWD@Q} && exec ${*@Q}"
}

# Moves to a new directory of user1's at home.
enter_new_directory() {
    cd /home/user1 || return
    cd "$(as_user mktemp -d "$PWD/test.XXXXXX")" || return
}

# submit SBATCH_OPTION...: prints the job's id. The script's body may come on standard input.
submit() {
    if [[ $* == *--wrap* ]]; then
        as_user sbatch --parsable "$@"
    else
        { echo '#!/bin/bash' && cat; } | as_user sbatch --parsable "$@"
    fi
}

job_field() {
    squeue --noheader --all --states=all --jobs="$1" --Format="$2:0"
}

job_is() {
    [[ $(job_field "$1" State) == "$2" ]]
}

job_is_gone() {
    local left
    left=$(squeue --noheader --all --jobs="$1") && [[ -z $left ]]
}

# finish JOB [STATE]: waits until the job has left the queue, and checks how it ended.
finish() {
    wait_until job_is_gone "$1"
    if ! job_is "$1" "${2:-COMPLETED}"; then
        scontrol show job "$1"
        tail -n 30 slurm-"$1"*.out
        return 1
    fi >&2
}

job_nodes() {
    local nodes
    nodes=$(job_field "$1" NodeList)
    if [[ $nodes =~ ^[a-z0-9-]+$ ]]; then
        echo "$nodes"
    else
        scontrol show hostnames "$nodes"
    fi
}

# cloud_is JQ_CONDITION: tests what the simulator holds. jq is slow to start, so a wait runs it
# again only when the simulator's state has changed.
cloud_is() {
    local state options=(--compact)
    [[ $1 == *requests* ]] || options+=(--no-requests)
    state=$(azsim state "${options[@]}") || return 1
    [[ "$1 $state" != "${LAST_FALSE_OF_CLOUD:-}" ]] || return 1
    jq --exit-status "$1" <<<"$state" >/dev/null && return 0
    local status=$?
    ((status != 1)) || LAST_FALSE_OF_CLOUD="$1 $state"
    return $status
}

# miss_ping NODE: what Slurm notes of a dead node by itself, a third of SlurmdTimeout later.
miss_ping() {
    scontrol update nodename="$1" state=noresp
}

# reconcile_until COMMAND...: runs `sregion reconcile` each second, as its timer does each minute.
reconcile_until() {
    POLL_SECONDS=1 wait_until after_reconcile "$@"
}

after_reconcile() {
    sregion reconcile && "$@"
}

no_node_is_drained() {
    local unwell
    unwell=$(sinfo --noheader --list-reasons --states=drain,down,fail)
    [[ -z $unwell ]] || { echo "$unwell" >&2 && false; }
}

# start_server COMMAND...: until the sandbox ends. bats does not end while any of its pipes is open.
start_server() (
    for fd in {3..254}; do exec {fd}>&-; done
    exec setsid --fork "$@" </dev/null
)

# For teardown_file: all traffic so far must fit Azure's OpenAPI files. bats cannot skip there,
# so without the files this prints a line that tests/summary counts as a skipped check.
validate_traffic() {
    azsim validate && return 0
    (($? == 77)) && echo "# skipped: azsim validate: Azure's OpenAPI files are not in ../shared" >&3
}

# set_key SECTION KEY VALUE: in sregion.conf. A running VM keeps the values that it started with.
set_key() {
    sed -i -e "/^\[$1\]/,/^\[/{/^$2 =/d}" /etc/slurm/sregion.conf
    sed -i -e "/^\[$1\]/a $2 = $3" /etc/slurm/sregion.conf
}

# So that a test finds the VM of the job before, however slow the machine is. Restarts slurmctld.
keep_idle_nodes() {
    sed -i 's/^idle_time = .*/idle_time = 1h/' /etc/slurm/sregion.conf
    testbed configure 3>&-
}

# For the VMs that start from now on.
use_mount_route() {
    set_key node stream_host none
}

# Likewise. Under the default, a job with only a few files takes the mount.
use_stream_route() {
    set_key node stream_host 10.0.0.4
}

# In the default pool, for the VMs that start from now on.
use_overlay() {
    sed -i '/^default = yes/a workdir_mode = overlay' /etc/slurm/sregion.conf
}

# Call with the config broken, or the next program saves it again.
forget_last_good_config() {
    rm -f /var/spool/slurmctld/sregion.conf.last-good
}

# slurm_is_at_least RELEASE, such as 23.11
slurm_is_at_least() {
    printf '%s\n' "$1" "$(sinfo --version | cut -d' ' -f2)" | sort --version-sort --check=quiet
}

# In a guest kernel, before `testbed configure`.
track_steps_by_cgroups() {
    sed -i 's|^ProctrackType=.*|ProctrackType=proctrack/cgroup|' /etc/slurm/slurm.conf
    echo CgroupMountpoint=/run/cgroup >>/etc/slurm/cgroup.conf
    if ! slurm_is_at_least 23.11; then
        echo CgroupAutomount=yes >>/etc/slurm/cgroup.conf
        return
    fi
    # slurmd no longer mounts the freezer, and the health script is what runs before it.
    install -m 755 /dev/stdin /home/mount-freezer <<'END'
#!/bin/sh
mkdir -p /run/cgroup/freezer
mountpoint -q /run/cgroup/freezer || mount -t cgroup -o freezer cgroup /run/cgroup/freezer
END
    sed -i '/^\[node\]/a health_script = /home/mount-freezer' /etc/slurm/sregion.conf
}
