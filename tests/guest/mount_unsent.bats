#!/usr/bin/env bats
# An NFS server that dies while the kernel holds a job's writes, where Slurm tracks steps by cgroups.
# sandbox: --home nfs3 --conf tests/cluster/mount_kinds.conf
# shellcheck disable=SC2016

load ../cluster/mount_kinds
load guest

WRITEBACK=/proc/sys/vm/dirty_writeback_centisecs

setup_file() {
    USUAL_WRITEBACK=$(<"$WRITEBACK")
    use_overlay
    plug_server_in
    # In the guest kernel. Once a page has been written back, the next write to it needs the server.
    echo 0 >"$WRITEBACK"
    install -d -o user1 -m 700 /home/.nfs/v3
    track_steps_by_cgroups
    echo UnkillableStepTimeout=60 >>/etc/slurm/local.conf
    define v3 blob-nfs "$SERVER:/srv/home/.nfs/v3" 'timeout = 40s'
    testbed configure
    start_node
}

teardown_file() {
    echo "$USUAL_WRITEBACK" >"$WRITEBACK"
}

teardown() {
    plug_server_in # first, since ps would wait for a process that waits for the server
    [[ $BATS_TEST_COMPLETED ]] || { show_logs && tail /var/log/sandbox/vms/*/sregion-mounts.log; }
}

a_process_is_stuck() {
    pgrep --runstates D '^sregion-'
}

one_is_stuck_outside_the_step() {
    local process
    for process in $(a_process_is_stuck); do
        grep -q sync "/proc/$process/stack" && grep ':freezer:/$' "/proc/$process/cgroup" && return
    done
    return 1
}

no_process_is_stuck() {
    ! a_process_is_stuck
}

# Pages written through a mapping are still unsent when their process is gone.
@test "a server that dies with writes unsent fails the job, and holds up nothing" {
    job=$(submit_to "$ONE" --mount=v3 <<'END'
echo old >"$SREGION_MOUNTS/v3/mapped"
exec /usr/bin/python3 -IS -c '
import ctypes, os, signal
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
fd = os.open(os.environ["SREGION_MOUNTS"] + "/v3/mapped", os.O_RDWR)
page = libc.mmap(None, 4, 3, 1, fd, 0)
os.close(fd)
ctypes.memmove(page, b"one", 3)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
print("written", flush=True)
signal.sigwait([signal.SIGUSR1])
ctypes.memmove(page, b"two", 3)'
END
    )
    paused_at "$job" written
    unplug_server
    resume "$job"
    wait_until one_is_stuck_outside_the_step
    wait_long job_is_gone "$job"
    finish "$job" FAILED
    grep 'the mount "v3" .* has not got all that the job wrote' "slurm-$job.out"
    nothing_is_mounted "$SERVER:"
    wait_until no_process_is_stuck
    no_node_is_drained
    finish "$(submit_to "$ONE" --exclusive <<<true)"
}
