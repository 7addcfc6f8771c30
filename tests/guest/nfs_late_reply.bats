#!/usr/bin/env bats
# Taking a lock empties an NFS client's cache of the file's size. On a busy node another process
# can fill it again at once, from a reply that is older than the lock.
# sandbox: --home nfs3
# shellcheck disable=SC2016

load nfs

NFS_PORT=2049

setup() {
    use_overlay
    use_mount_route
    # Replies keep their order only on one connection.
    sed -i '/^home_options/s/$/,nconnect=1/' /etc/slurm/sregion.conf
    start_nodes "$ONE"
    cache_for_ever "$ONE"
    lock_port=$(rpcinfo -p | awk '/tcp.*nlockmgr/ { print $4; exit }')
    freezer=$BATS_TEST_TMPDIR/freezer
    mount --mkdir -t cgroup -o freezer cgroup "$freezer"
    mkdir "$freezer/reader"
}

teardown() {
    [[ $BATS_TEST_COMPLETED ]] || show_logs
    echo THAWED >"$freezer/reader/freezer.state"
    umount "$freezer"
}

stall() {
    azsim exec "$ONE" nft "add table stall$1
        add chain stall$1 out { type filter hook output priority 0; }
        add rule stall$1 out tcp dport $1 drop"
}

unstall() {
    azsim exec "$ONE" nft delete table "stall$1"
}

# waiting_in KERNEL_FUNCTION PGREP_ARGUMENT...: prints the process.
waiting_in() {
    local process
    for process in $(pgrep "${@:2}"); do
        grep -qs "$1" "/proc/$process"/task/*/stack && echo "$process" && return
    done
    false
}

is_stopped() {
    [[ $(ps -L -o state= "$1" | sort -u) == T ]]
}

open_on_node() {
    azsim exec "$ONE" mkfifo -m 666 /tmp/ask
    azsim exec "$ONE" setpriv --reuid=user1 --regid=user1 --clear-groups sh -c \
        'exec <"$1"; touch /tmp/opened; cat /tmp/ask; exec stat --cached=never --format=%s -' \
        - "$PWD/$1" 3>&- &
    reader=$!
    wait_until azsim exec "$ONE" test -e /tmp/opened
}

# Leaves that process frozen, with the file's present size in a reply that it has not read.
hold_back_reply() {
    stall $NFS_PORT
    # Not a shell, which would look at $PWD and hang.
    azsim exec "$ONE" tee /tmp/ask </dev/null
    wait_until waiting_in nfs3_proc_getattr --exact stat
    waiting_in nfs3_proc_getattr --exact stat >"$freezer/reader/tasks"
    echo FROZEN >"$freezer/reader/freezer.state"
    wait_until grep FROZEN "$freezer/reader/freezer.state"
    unstall $NFS_PORT
    # This one is answered after it.
    azsim exec "$ONE" stat --file-system /home
}

release_reply() {
    echo THAWED >"$freezer/reader/freezer.state"
    wait "$reader"
}

@test "an append does not write over the one before it when an old reply is read late" {
    at_home 'echo first >shared'
    job=$(submit_to "$ONE" --array=1 <<<'echo job >>shared; pause appended')
    wait_until grep -qx appended "slurm-${job}_1.out"
    open_on_node shared
    stall "$lock_port"
    resume "$job"
    wait_until waiting_in nlmclnt_call --full sregion-step
    appender=$(waiting_in nlmclnt_call --full sregion-step)
    parent=$(ps -o ppid= "$appender" | xargs)
    # It stops as soon as it has the lock. Its parent would take that for a hang, and start anew.
    kill -STOP "$parent" "$appender"

    echo second >>shared
    hold_back_reply
    echo third >>shared
    unstall "$lock_port"
    wait_until is_stopped "$appender"
    release_reply
    kill -CONT "$appender"
    wait_until grep job shared
    kill -CONT "$parent"

    wait_until job_is_gone "$job"
    [[ $(job_field "$job" State) == COMPLETED ]]
    holds shared $'first\nsecond\nthird\njob'
}
