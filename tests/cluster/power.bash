# Helpers for the tests of resume, suspend and ready. Each test starts with no VMs.

CONF=/etc/slurm/sregion.conf
LOG=/var/log/sregion/sregion.log
LIBEXEC=$(dirname "$(sed -n 's/^ResumeProgram=//p' /etc/slurm/sregion-slurm.conf)")

# With KEEP_IDLE_NODES set, pool htc's nodes stay however slow the machine is.
setup_file() {
    if [[ -n ${KEEP_IDLE_NODES:-} ]]; then
        set_key 'pool htc' idle_time 1h
        testbed configure 3>&-
    fi
    cp "$CONF" "$BATS_FILE_TMPDIR/sregion.conf"
    azsim set | jq -r 'to_entries[] | "\(.key)=\(.value)"' >"$BATS_FILE_TMPDIR/settings"
}

teardown_file() {
    validate_traffic
}

setup() {
    [[ ! -e $LOG ]] || truncate --size=0 "$LOG"
    forget_requests
    enter_new_directory
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED:-} ]] || show_power_state
    cp "$BATS_FILE_TMPDIR/sregion.conf" "$CONF"
    xargs azsim set <"$BATS_FILE_TMPDIR/settings"
    azsim clear
    scancel --user=user1
    local nodes
    nodes=$(nodes_in '!POWERED_DOWN')
    [[ -z $nodes ]] || power_down "$nodes"
    wait_until programs_are_done
    reopen_all
}

# slurmctld's log reaches back into the test before, whose leftovers may be the cause.
show_power_state() {
    tail -n 60 /var/log/slurm/slurmctld.log
    cat "$LOG" || true
    sinfo && scontrol show reservations
}

# Only Slurm gets it, so that resume does not give up first on a slow machine. End with restore_slurm.
set_slurms_resume_timeout() {
    set_key cluster resume_timeout "$1"
    testbed configure 3>&-
    cp "$BATS_FILE_TMPDIR/sregion.conf" "$CONF"
}

restore_slurm() {
    cp "$BATS_FILE_TMPDIR/sregion.conf" "$CONF"
    testbed configure 3>&-
}

closures() {
    scontrol show reservations --oneliner | sed -n 's/^ReservationName=sregion-\([^ ]*\).* State=ACTIVE.*/\1/p'
}

# Succeeds only once slurmctld has answered that there is none, since either request may fail.
delete_closures() {
    local reservations closure
    reservations=$(scontrol show reservations --oneliner) || return
    [[ $reservations == *ReservationName=sregion-*State=ACTIVE* ]] || return 0
    for closure in $(closures); do
        scontrol delete reservation="sregion-$closure"
    done
    false
}

# Ends every closure, and forgets what led to it.
reopen_all() {
    wait_until delete_closures || return
    rm -f /var/lib/sregion/closure-*.json
}

# nodes_in [!]FLAG: the cloud nodes with or without that flag in their state, with commas.
nodes_in() {
    local invert=()
    [[ $1 != !* ]] || invert=(--invert-match)
    scontrol show nodes --oneliner | grep ' State=[^ ]*CLOUD' |
        grep "${invert[@]}" " State=[^ ]*${1#!}" | sed 's/^NodeName=\([^ ]*\).*/\1/' | paste -sd,
}

node_field() {
    scontrol show node "$1" | sed -n "s/.* $2=\([^ ]*\).*/\1/p"
}

node_reason() {
    scontrol show node "$1" | sed -n 's/^ *Reason=//p'
}

# nodes_are REGEX HOSTLIST: tests the state of each.
nodes_are() {
    local states
    states=$(node_field "$2" State) && [[ -n $states ]] && ! grep -Evx "$1" <<<"$states"
}

nodes_are_up() {
    nodes_are '(IDLE|MIXED|ALLOCATED)\+CLOUD' "$1"
}

programs_are_done() {
    ! pgrep --full 'sregion-(resume|suspend) '
}

ask_for() {
    scontrol update nodename="$1" state=power_up
}

power_up() {
    ask_for "$1"
    wait_until nodes_are_up "$1"
    wait_until programs_are_done
}

# Returns once Slurm has called suspend.
dismiss() {
    scontrol update nodename="$1" state=power_down_force
    wait_until nodes_are '.*POWER(ING|ED)_DOWN.*' "$1"
}

# Spares the wait for SuspendTimeout.
make_available() {
    local node
    for node in $(scontrol show hostnames "$1"); do
        scontrol update nodename="$node" state=resume 2>/dev/null ||
            nodes_are '.*POWERED_DOWN.*' "$node"
    done
}

power_down() {
    dismiss "$1"
    wait_until programs_are_done
    make_available "$1"
}

# as_slurmctld PROGRAM HOSTLIST: runs it as slurmctld does.
as_slurmctld() {
    setpriv --reuid=slurm --regid=slurm --init-groups env --ignore-environment \
        SLURM_CONF=/etc/slurm/slurm.conf "$LIBEXEC/sregion-$1" "$2" <&- >&- 2>&- 3>&-
}

logged() {
    grep --extended-regexp --quiet "$1" "$LOG"
}

nothing_went_wrong() {
    ! grep --extended-regexp 'error:|warning:' "$LOG"
}

forget_requests() {
    SINCE=$EPOCHREALTIME
}

# requests METHOD PATH_REGEX [STATUS [JQ_FILTER]]: this test's requests as a JSON list.
requests() {
    azsim state --compact | jq --argjson since "$SINCE" --arg method "$1" --arg path "$2" --arg status "${3:-}" '
        .requests | map(select(.time >= $since and .method == $method and (.path | test($path))
                               and ($status == "" or (.status | tostring) == $status))) | '"${4:-.}"
}

count() {
    requests "$1" "$2" "${3:-}" length
}

has_sent() {
    (($(count "$@") > 0))
}

vm_field() {
    azsim state --compact --no-requests | jq --exit-status --raw-output --arg name "$1" ".vms[] | select(.name == \$name) | .$2"
}

cloud_is_empty() {
    cloud_is '.vms + .nics + .disks + .records == []'
}

# put_record NODE ADDRESS [CLUSTER]: a manual record, with that cluster's marks if one is given.
put_record() {
    azsim request PUT "A/$1" "$(jq -n --arg node "$1" --arg address "$2" --arg cluster "${3:-}" '
        {properties: {ttl: 10, aRecords: [{ipv4Address: $address}], metadata:
            (if $cluster == "" then {} else {sregion_cluster: $cluster, sregion_node: $node} end)}}')"
}

# address_of NAME [NODE]: what the name resolves to on the head node, or on NODE.
address_of() {
    local on=()
    [[ -z ${2:-} ]] || on=(azsim exec "$2")
    "${on[@]}" getent ahostsv4 "$1" | awk 'NR == 1 { print $1 }'
}

# kill_program resume|suspend: as a crash would.
kill_program() {
    local pid
    pid=$(pgrep --oldest --full "sregion-$1 ")
    kill -KILL "$pid"
    wait_until test ! -e "/proc/$pid"
}

# plant_ours NODE: a VM with this cluster's tags, as from long ago, that runs nothing.
plant_ours() {
    azsim plant "$1" --region westus2 --tag sregion_cluster=sandbox --tag sregion_node="$1" --tag sregion_created=1
    wait_until cloud_is "any(.vms[]; .name == \"$1\" and .state == \"running\")"
}

note_is() {
    local note
    # The submit plugin's record of --region stands before it, and a bar ends it.
    note=$(job_field "$1" admin_comment | sed -E 's/^sregion:regions=[a-z0-9,]+ ?//; s/ \|$//')
    # shellcheck disable=SC2053
    [[ $note == $2 ]]
}
