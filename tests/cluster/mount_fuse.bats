#!/usr/bin/env bats
# Whole jobs with real rclone mounts of a WebDAV server on the head node.
# shellcheck disable=SC2016

load common
load jobs
load mounts

PASSWORD=correct-horse-battery-staple
STORE=/var/tmp/store

remote_section() {
    printf '%s\n' "[$1]" 'type = webdav' "url = http://10.0.0.4:$2" 'user = lab' \
        "pass = $(rclone obscure "$3")"
}

rclone_section() {
    printf '%s\n' "[mount $1]" 'type = rclone' "source = $2" \
        "credentials = $SECRETS/${3:-rclone.conf}" "${@:4}"
}

setup_file() {
    use_overlay
    mkdir -p "$STORE"/{data,large}
    echo hello >"$STORE/data/greeting"
    setsid rclone serve webdav "$STORE" --addr=10.0.0.4:8080 --user=lab --pass="$PASSWORD" \
        --dir-cache-time=0s --config= >/var/log/webdav.log 2>&1 3>&- &
    export SERVER=$!
    serve_webdav "$STORE/data" 8081
    {
        rclone_section data dav:data '' 'timeout = 15s' 'path = /data'
        rclone_section slow dav:data '' 'timeout = 15s' 'options = bwlimit=1M'
        rclone_section lazy dav:data '' 'options = vfs-write-back=6s'
        rclone_section never dav:data '' 'timeout = 15s' 'options = vfs-write-back=1h'
        rclone_section large dav:large
        rclone_section cached dav:large '' 'options = vfs-cache-mode=full' 'cache_size = 10M'
        rclone_section first "$(webdav_source 8081)"
        rclone_section wrong wrong:data
        rclone_section open dav:data open.conf
    } | define_mounts
    (umask 077 && { remote_section dav 8080 "$PASSWORD" && remote_section wrong 8080 other; } \
        >"$SECRETS/rclone.conf")
    install -m 644 "$SECRETS/rclone.conf" "$SECRETS/open.conf"
    wait_until rclone --config="$SECRETS/rclone.conf" --retries=1 lsf dav:
}

setup() {
    kill -CONT "$SERVER"
    enter_new_directory
}

teardown_file() {
    kill -KILL "$SERVER"
}

# daemon_of JOB: the process id of its one rclone on its first node.
daemon_of() {
    on_node "$1" pgrep --full "^rclone mount .*/sregion/$1/"
}

@test "a large write is whole at the server when the job is done, and nothing is left" {
    job=$(remote --mount=data <<'END'
head -c 150M /dev/urandom | tee "$SREGION_MOUNTS/data/big" | sha256sum >sum
cat /data/greeting >seen
findmnt --noheadings --output VFS-OPTIONS /data | grep -o nosuid,nodev >>seen
END
    )
    wait_until job_is "$job" COMPLETED
    sha256sum <"$STORE/data/big" | diff - sum
    rm "$STORE/data/big"
    has seen hello nosuid,nodev
    is_gone_everywhere "$job"
}

@test "a daemon outlives its step, and the other nodes' uploads come before the job's end" {
    job=$(remote --nodes=2 --workdir-mode=shared --mount=lazy <<'END'
srun sh -c 'cat "$SREGION_MOUNTS/lazy/greeting"' >first
srun --nodes=1 --exclude="$SLURMD_NODENAME" sh -c 'echo far >"$SREGION_MOUNTS/lazy/far"'
END
    )
    # The script's node writes nothing, so its epilog cannot be what waits.
    wait_until sh -c "scontrol show job $job | grep -E 'JobState=COMPLET'"
    has "$STORE/data/far" far
    finish "$job"
    has first hello hello
    is_gone_everywhere "$job"
}

@test "srun returns when its upload is done, even one that outlasts the timeout" {
    as_user srun --region=westus2 --mount=slow sh -c 'head -c 22M /dev/zero >"$SREGION_MOUNTS/slow/zeroes"'
    prints $((22 << 20)) stat --format=%s "$STORE/data/zeroes"
}

@test "a step does not wait for a file that another has open" {
    write steps 'srun --overlap sh -c "exec 5>/data/long; echo a >&5; touch /tmp/open
            until test -e /tmp/done; do sleep 0.1; done; echo b >&5" &' \
        'srun --overlap sh -c "until test -e /tmp/open; do sleep 0.1; done"' \
        'srun --overlap touch /tmp/done' 'wait'
    as_user salloc --region=westus2 --mount=data sh -e steps
    has "$STORE/data/long" a b
}

@test "the job's user finds no secret, and cannot end the mount" {
    job=$(remote --mount=data <<'END'
{
    env
    cat /proc/mounts /proc/[0-9]*/{cmdline,environ} /etc/sregion/* || true
    find /run /mnt /var/log /var/lib/sregion-node /home/secrets -type f -readable -size -2M \
        -exec cat {} + || true
} >found 2>&1
fusermount3 -u /data || fusermount3 -u "$SREGION_MOUNTS/data" || cat /data/greeting >seen
END
    )
    finish "$job"
    grep -a 'rclone.mount' found >/dev/null
    obscured=$(sed -n '0,/^pass = /s///p' "$SECRETS/rclone.conf")
    run -1 grep -a -r -F -e "$PASSWORD" -e "${obscured:?}" found /var/log/sandbox /var/log/slurm
    has seen hello
}

@test "a wrong key and a secret that others can read each end the job" {
    job=$(remote --mount=data,wrong <<<'touch ran')
    ended_with "$job" 69
    grep 'cannot mount "wrong" on .*: wrong key' "slurm-$job.out"
    has_event "$job" mount-failed 401
    mount_log "$job" | grep "job $job: wrong: .*401"
    is_gone_everywhere "$job"
    job=$(remote --mount=open <<<'touch ran')
    ended_with "$job" 69
    grep 'cannot mount "open" .*open.conf' "slurm-$job.out"
    [[ ! -e ran ]]
}

@test "a daemon's death fails the job, and what it had not uploaded goes home" {
    job=$(remote --mount=never <<<'cd "$SREGION_MOUNTS/never"; mkdir run; echo 42 >run/result; pause')
    wait_until is_paused "$job"
    on_node "$job" kill -KILL "$(daemon_of "$job")"
    ended_with "$job" 69
    grep 'the mount "never" is lost' "slurm-$job.out"
    grep "is saved in \"sregion-$job-.*-unsent/never\"" "slurm-$job.out"
    has_event "$job" mount-lost 'signal 9'
    has "sregion-$job-$(job_nodes "$job")-unsent/never/run/result" 42
    prints user1 stat --format=%U sregion-"$job"-*-unsent/never/run/result
    is_gone_everywhere "$job"
}

@test "a cancelled job's uploads are finished" {
    job=$(remote --mount=lazy <<<'echo saved >"$SREGION_MOUNTS/lazy/cancelled"; pause')
    wait_until is_paused "$job"
    scancel "$job"
    finish "$job" CANCELLED
    has "$STORE/data/cancelled" saved
    is_gone_everywhere "$job"
}

@test "a dead server fails the job, hangs no epilog, and loses no file" {
    job=$(remote --mount=data <<<'exec 5>/data/stranded; pause; echo kept >&5')
    wait_until is_paused "$job"
    kill -STOP "$SERVER"
    proceed "$job"
    ended_with "$job" 75
    grep 'the mount "data" on .* has not got all that the job wrote: 1 file' "slurm-$job.out"
    has sregion-"$job"-*-unsent/data/stranded kept
    is_gone_everywhere "$job"
}

@test "a daemon that answers nothing hangs no epilog" {
    job=$(remote --mount=data <<<'pause')
    wait_until is_paused "$job"
    run -1 is_gone_everywhere "$job"
    [[ $output == *sregion-fuse*rclone* ]]
    on_node "$job" kill -STOP "$(daemon_of "$job")"
    scancel "$job"
    finish "$job" CANCELLED
    is_gone_everywhere "$job"
}

@test "a cancel in the middle of the mounts leaves none of them" {
    job=$(remote --mount=first,large --hold <<<'touch ran')
    kill -STOP "$SERVER"
    scontrol release "$job"
    wait_until on_node "$job" grep "job $job: first: mounted" /var/log/sregion-mounts.log
    scancel "$job"
    finish "$job" CANCELLED
    [[ ! -e ran ]]
    is_gone_everywhere "$job"
}

@test "a mount that only --stage-in names is gone before the job starts" {
    job=$(remote --stage-in=data:greeting <<'END'
{ find "$SREGION_SCRATCH" -name greeting -exec cat {} +; ls "$SREGION_MOUNTS"; pgrep rclone || true; } >seen
END
    )
    finish "$job"
    has seen hello
}

@test "after a reboot, what was not uploaded goes home" {
    job=$(remote --no-requeue --mount=never <<<'echo 7 >"$SREGION_MOUNTS/never/interrupted"; pause')
    wait_until is_paused "$job"
    azsim reboot "$(job_nodes "$job")"
    wait_until has "sregion-$job-$(job_nodes "$job")-unsent/never/interrupted" 7
    scancel "$job"
    wait_until is_gone_everywhere "$job"
}

@test "a data set larger than the disk is read through, with a cache or without" {
    node=htc-eastus-1
    azsim set scratch_size=200M
    for i in {1..30}; do truncate --size=10M "$STORE/large/$i"; done
    job=$(submit --nodelist="$node" --mount=large:ro,cached:ro <<'END'
cat "$SREGION_MOUNTS"/large/* | wc -c >sizes
for file in "$SREGION_MOUNTS"/cached/*; do cat "$file" && sleep 0.3; done | wc -c >>sizes
pgrep --list-full rclone | grep -o 'max-size=[0-9]*M' >limits
END
    )
    finish "$job"
    has sizes $((300 << 20)) $((300 << 20))
    # Half of what the reserve leaves, for one CPU of two, shared by two; and the admin's limit.
    has limits max-size=17M max-size=10M
}

@test "a step's output file may be on a mount, and a script's may not" {
    as_user srun --region=eastus --mount=data --output=/data/task-%t echo said
    has "$STORE/data/task-0" said
    job=$(submit --region=eastus --mount=data --output=/data/script --wrap='touch ran')
    finish "$job" FAILED
    grep 'output file "/data/script" cannot be on the mount "data"' "slurm-$job.out"
    prints '' names
}
