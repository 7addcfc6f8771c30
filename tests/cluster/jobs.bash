# Helpers for the tests that run whole jobs. Each test works in a new directory of user1's.

teardown_file() {
    validate_traffic
}

setup() {
    enter_new_directory
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED:-} ]] || show_evidence
    azsim clear
    mount -o remount,size=4G /home
    scancel --user=user1
    no_node_is_drained
}

show_evidence() {
    find . -ls | head -n 60
    tail -n 20 slurm-*.out /var/log/sandbox/vms/*/sregion-node.log
    squeue --all
}

# write FILE LINE...: as user1, with its directories.
write() {
    local file=$1
    shift
    as_user mkdir -p -- "$(dirname -- "$file")"
    printf '%s\n' "$@" | as_user tee -- "$file" >/dev/null
}

# has FILE LINE...: the file is exactly these lines.
has() {
    local file=$1
    shift
    diff -- <(printf '%s\n' "$@") "$file"
}

# prints TEXT COMMAND...
prints() {
    [[ $("${@:2}") == "$1" ]]
}

# The names in this directory, without Slurm's output files, on one line.
names() {
    find . -mindepth 1 ! -name 'slurm-*.out' -printf '%P\n' | LC_ALL=C sort | paste -sd' '
}

# remote SBATCH_OPTION... <<SCRIPT: submits to westus2. The script stops at its first failure, and
# may call `pause`, which returns at the next `proceed`. The signs do not pass through home.
remote() {
    {
        cat <<'END'
set -e
pause() {
    local silent=/dev/shm/silent-$SLURM_JOB_ID # to sleep without starting a program
    [[ -p $silent ]] || mkfifo "$silent"
    touch "/dev/shm/paused-$SLURM_JOB_ID"
    while [[ -e /dev/shm/paused-$SLURM_JOB_ID ]]; do read -rt 0.1 _ <>"$silent" || true; done
}
END
        cat
    } | submit --region=westus2 "$@"
}

# on_node JOB COMMAND...: as root, on the job's first node.
on_node() {
    azsim exec "$(job_nodes "$1" | head -n 1)" "${@:2}"
}

# on_pause_file JOB COMMAND...: with the file of `pause` as its last argument. Asks Slurm only once,
# since tests poll it.
on_pause_file() {
    local id node
    read -r id node < <(squeue --noheader --all --states=all --jobs="$1" --format='%A %N')
    [[ -n $node ]] || return 1
    [[ $node != *[[,]* ]] || node=$(scontrol show hostnames "$node" | head -n 1)
    azsim exec "$node" "${@:2}" "/dev/shm/paused-$id"
}

is_paused() {
    on_pause_file "$1" test -e
}

proceed() {
    wait_until on_pause_file "$1" rm
}

# begin_reboot NODE: end the test with wait_for_rejoin.
begin_reboot() {
    OLD_SLURMD_START=$(slurmd_start_time "$1")
    wait_until eval '((EPOCHSECONDS > OLD_SLURMD_START))'
    azsim reboot "$1"
}

# Slurm may set the node down when it registers, and only then can its boot return it to service.
wait_for_rejoin() {
    wait_until slurmd_started_after "$1" "$OLD_SLURMD_START"
    wait_until no_node_is_drained
}

# The job has left nothing on its node.
is_cleaned_up() {
    local left
    left=$(on_node "$1" find /mnt/sregion /var/lib/sregion-node /run/sregion-node \
        -name "$1" -o -name "$1.*")
    [[ -z $left ]] || { echo "$left" >&2 && false; }
}

# shared_file PATH: a file in ../shared, without which the test is skipped outside CI.
shared_file() {
    SHARED_FILE=$SREGION_SHARED/$1
    [[ -e $SHARED_FILE || ${CI:-} == true ]] || skip "there is no $SHARED_FILE"
}

# Makes /home/report_event.
build_report_event() {
    env -C "$BATS_TEST_DIRNAME/../.." cc -D_GNU_SOURCE -I. -o /home/report_event \
        tests/cluster/report_event.c lib/slurm/{client,event}.c \
        lib/util/{clock,error,file,strv,text}.c -lslurm
}
