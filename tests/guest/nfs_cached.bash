# Helpers that run shells on sregion-homefs on a node, as a job's script would run, but without the
# cost of a job. A test gives them commands through pipes, so that no wait touches home.

load nfs

BUILD=${SREGION_BUILD_DIR:-$BATS_TEST_DIRNAME/../../build}
declare -gA TO_SHELL FROM_SHELL SHELL_PROCESS

# on_homefs NODE NAME [OPTION...] -- COMMAND...: as user1, in the current directory.
# A later call with the same name finds the same spool.
on_homefs() {
    local node=$1 spool=/mnt/${PWD##*/}-$2 options=()
    shift 2
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    shift
    # Root cannot enter the directory.
    (($# == 0)) || set -- env --chdir="$PWD" "$@"
    # shellcheck disable=SC2016
    azsim exec "$node" sh -c 'cd / && mkdir -p "$0/state" "$0/log" && exec "$@"' "$spool" \
        "$BUILD/tests/homefs/on_homefs" --uid "$USER_ID" "${options[@]}" \
        "$BUILD/node/sregion-homefs" /home "$spool/state" "$spool/log" "$@" 3>&-
}

# start_shell NODE [OPTION...]: it stops at its first error.
start_shell() {
    local name=$RANDOM$RANDOM to from
    local pipe=$BATS_TEST_TMPDIR/$name
    mkfifo "$pipe".{to,from}
    on_homefs "$1" "$name" "${@:2}" -- bash -e <"$pipe.to" >"$pipe.from" &
    SHELL_PROCESS[$1]=$!
    exec {to}>"$pipe.to" {from}<"$pipe.from"
    TO_SHELL[$1]=$to FROM_SHELL[$1]=$from
    # shellcheck disable=SC2016
    echo 'trap '\''echo "failed: $BASH_COMMAND" >&2'\'' ERR' >&"$to"
}

# begin_on NODE COMMANDS
begin_on() {
    printf '{ %s\n} </dev/null >&2; echo\n' "$2" >&"${TO_SHELL[$1]}"
}

await_shell() {
    read -r -t 300 -u "${FROM_SHELL[$1]}"
}

run_on() {
    begin_on "$@"
    await_shell "$1"
}

# end_shell NODE: its status is 75 if home refused something.
end_shell() {
    echo exit >&"${TO_SHELL[$1]}"
    wait "${SHELL_PROCESS[$1]}"
}

# both FUNCTION [ARGUMENT...]: calls it with each node.
both() {
    "$1" "$ONE" "${@:2}"
    "$1" "$TWO" "${@:2}"
}

run_on_both() {
    both begin_on "$1"
    both await_shell
}

# remount_with_nfs4 NODE: with caches that never expire.
remount_with_nfs4() {
    local delegations=/sys/module/nfsv4/parameters/directory_delegations
    azsim exec "$1" sh -c 'umount /home && mount -o vers=4.1,hard,actimeo=3600 10.0.0.4:/ /home'
    # As the boot does when it has mounted NFS 4.
    [[ ! -e $delegations ]] || azsim exec "$1" sh -c "echo N >$delegations"
}

# Before any node starts. The sandbox's own home is a tmpfs, which has no quotas.
move_home_to_ext4() {
    modprobe --all loop ext4 quota_v2
    modprobe --quiet crc32c_generic || true # a newer kernel has no such module
    mknod /dev/loop0 b 7 0
    mkfs.ext4 -q -O quota,^has_journal -N 4096 -d /home "$BATS_FILE_TMPDIR/disk" 64M
    mount -o loop=/dev/loop0,usrquota "$BATS_FILE_TMPDIR/disk" /srv/home
    mount --bind /srv/home /home
    exportfs -f
}

# set_quota KIB: for user1. With 0 there is none.
set_quota() {
    /usr/bin/python3 -IS - "$USER_ID" "$1" <<'END'
import ctypes, struct, sys
SET_USER_QUOTA, BLOCK_LIMITS = 0x800008 << 8, 1
user, limit = map(int, sys.argv[1:])
limits = struct.pack("Q56xI4x", limit, BLOCK_LIMITS)
sys.exit(ctypes.CDLL(None).quotactl(ctypes.c_uint(SET_USER_QUOTA), b"/dev/loop0", user, limits))
END
}
